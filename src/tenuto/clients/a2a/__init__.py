"""Calling A2A agents over JSON-RPC. Whichever version is on the wire, callers see 0.3."""
