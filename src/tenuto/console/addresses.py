"""The console's own addresses."""

from urllib.parse import quote, urlencode


def url(*segments: object, **query: object) -> str:
    """`url("agents", name, version=2)`. Any text is safe here, and empty values are left out."""
    path = "/" + "/".join(quote(str(segment), safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path
