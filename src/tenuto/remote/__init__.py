"""The portable worker: the same handlers, run by polling a Conductor-compatible server."""
