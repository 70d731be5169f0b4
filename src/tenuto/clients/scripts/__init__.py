"""JavaScript, jq and regular expressions, run where they cannot hurt the server."""

from tenuto.clients.scripts.pool import Scripts

__all__ = ["Scripts"]
