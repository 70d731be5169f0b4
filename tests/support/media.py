"""Small files to give a model, and a way to see which it was sent."""

from base64 import b64decode, b64encode

PNG = b"\x89PNG\r\n\x1a\n\x00\xffa cat"
PDF = b"%PDF-1.7\n\xffa report"


def data_uri(body):
    kind = "application/pdf" if body == PDF else "image/png"
    return f"data:{kind};base64,{b64encode(body).decode()}"


def files_in(request):
    """The files in a request for a chat completion."""
    contents = [m["content"] for m in request["messages"] if isinstance(m["content"], list)]
    uris = [
        part["file"]["file_data"] if part["type"] == "file" else part["image_url"]["url"]
        for parts in contents
        for part in parts
        if part["type"] != "text"
    ]
    return [b64decode(uri.partition(",")[2]) for uri in uris]
