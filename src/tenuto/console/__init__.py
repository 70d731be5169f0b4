"""The web pages: read a service, fill a template."""
