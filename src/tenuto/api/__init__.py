"""HTTP routes: parse, call a service, encode."""
