"""/api-docs: the document and its page. Both are made when first asked for, not at a start."""

from functools import cache
from html import escape

from aiohttp import web

from tenuto.api.docs.openapi import describe
from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json, as_text
from tenuto.model.roles import Need

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
nav a { margin-right: 1rem }
details { border-top: 1px solid #8884; padding: .4rem 0 }
summary { cursor: pointer; overflow-wrap: anywhere }
summary b { display: inline-block; width: 4.5rem }
summary span, th { color: color-mix(in srgb, currentColor 70%, transparent) }
table { border-collapse: collapse; margin: .5rem 0 }
td, th { padding: .15rem 1.5rem .15rem 0; text-align: left; vertical-align: top }
"""


def render(document: Json) -> str:
    groups: dict[str, list[str]] = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            groups.setdefault(operation["tags"][0], []).append(_operation(method, path, operation))
    groups["models"] = [_model(*each) for each in sorted(document["components"]["schemas"].items())]
    links = " ".join(f'<a href="#{escape(tag)}">{escape(tag)}</a>' for tag in groups)
    sections = (f"{_heading('h2', tag)}{''.join(parts)}" for tag, parts in groups.items())
    return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>Tenuto API</title><style>{_STYLE}</style>
<h1>Tenuto API {escape(document["info"]["version"])}</h1>
<p>For tools, the same as <a href="../api-docs">OpenAPI</a>. * marks what is required.</p>
<nav>{links}</nav><main>{"".join(sections)}</main></html>"""


def _operation(method: str, path: str, operation: Json) -> str:
    fields = [(each["name"], each["required"], each["schema"]) for each in operation["parameters"]]
    body = (
        f"<p>Body: {_content(operation['requestBody'])}</p>" if "requestBody" in operation else ""
    )
    return f"""<details><summary><b>{method.upper()}</b> <code>{escape(path)}</code>
<span>{escape(operation["summary"])}</span></summary><p>{escape(operation["description"])}</p>
{_table(fields)}{body}<p>Reply: {_content(next(iter(operation["responses"].values())))}</p>
</details>"""


def _model(name: str, schema: Json) -> str:
    required = schema.get("required", ())
    fields = [(key, key in required, each) for key, each in schema.get("properties", {}).items()]
    return _heading("h3", name) + (_table(fields) or f"<p>{_type(schema)}</p>")


def _heading(level: str, text: str) -> str:
    return f'<{level} id="{escape(text)}">{escape(text)}</{level}>'


def _table(fields: list[tuple[str, bool, Json]]) -> str:
    rows = "".join(
        f"<tr><td><code>{escape(name)}</code>{'*' if required else ''}<td>{_type(schema)}"
        f"<td>{escape(as_text(schema.get('default', '')))}"
        for name, required, schema in fields
    )
    return rows and f"<table><tr><th>Name<th>Type<th>Default{rows}</table>"


def _content(message: Json) -> str:
    for media_type, content in message.get("content", {}).items():
        return "plain text" if media_type == "text/plain" else _type(content["schema"])
    return escape(message["description"].lower())


def _type(schema: Json) -> str:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(escape(as_text(choice)) for choice in schema["enum"])
    if schema.get("items"):
        return f"array of {_type(schema['items'])}"
    return escape(schema.get("type", "any"))


def docs_routes(app: web.Application) -> Routes:
    route = Routes("/api-docs")
    document = cache(lambda: describe(app))

    @route("GET", needs=Need.READ)
    async def openapi_document(_: Call) -> Json:
        return document()

    @route("GET", "/ui", needs=Need.READ)
    async def readable_page(_: Call) -> web.Response:
        return web.Response(text=render(document()), content_type="text/html")

    return route
