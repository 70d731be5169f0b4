"""The operations in an OpenAPI 3 or Swagger 2 document."""

from collections.abc import Iterator, Mapping
from urllib.parse import urljoin, urlsplit

from tenuto.clients.apis.operation import METHODS, Operation, Reserved, name_from
from tenuto.clients.apis.schemas import Schemas, resolved
from tenuto.model.codec import Json, as_text
from tenuto.model.discovery import ListedTool
from tenuto.model.errors import located
from tenuto.model.parameters import FORM, MULTIPART, Parameter, Style
from tenuto.model.wire import convert


def operations(
    document: Json, address: str, wanted: list[str] | None, own_headers: Mapping[str, str | None]
) -> Iterator[ListedTool]:
    reserved = Reserved(document, own_headers)
    for path, given in document.get("paths", {}).items():
        route = resolved(document, given)
        for method in filter(METHODS.__contains__, route):
            described = route[method]
            name = described.get("operationId") or name_from(method, path)
            if wanted is not None and name not in wanted:
                continue
            servers = described.get("servers") or route.get("servers") or document.get("servers")
            base_url = _server(servers[0], address) if servers else _host(document, address)
            operation = Operation(name, _about(described) or _about(route), method, base_url, path)
            schemas = Schemas(document)
            with located(f"The operation {name}"):
                for (place, key), parameter in _parameters(document, route, described).items():
                    if not reserved.has(place, key):
                        _add_parameter(operation, parameter, schemas, "swagger" in document)
                body = resolved(document, described.get("requestBody"))
                is_writable = _add_body(operation, body, schemas)
            consumes = " ".join(described.get("consumes") or document.get("consumes") or [])
            if operation.content_type == FORM and MULTIPART in consumes and FORM not in consumes:
                operation.content_type = MULTIPART
            if is_writable:
                yield operation.as_tool()


def _about(described: Json) -> str:
    summary, description = (
        as_text(described.get(k) or "").strip() for k in ("summary", "description")
    )
    return description if description.startswith(summary) else f"{summary}\n\n{description}".strip()


def _parameters(document: Json, route: Json, described: Json) -> dict[tuple[str, str], Json]:
    """By place and name. The operation's own replace those of its path."""
    given = (*route.get("parameters", []), *described.get("parameters", []))
    found = [resolved(document, parameter) for parameter in given]
    return {(each.get("in", ""), str(each.get("name"))): each for each in found}


def _server(server: Json, address: str) -> str:
    url: str = server["url"]
    for name, variable in server.get("variables", {}).items():
        url = url.replace(f"{{{name}}}", str(variable["default"]))
    return urljoin(address, url or "/")


def _host(document: Json, address: str) -> str:
    """Swagger 2's base URL. Missing parts come from the description's own URL."""
    own = urlsplit(address)
    schemes = document.get("schemes") or [own.scheme]
    scheme = "https" if "https" in schemes else schemes[0]
    return f"{scheme}://{document.get('host') or own.netloc}{document.get('basePath', '')}"


def _add_parameter(
    operation: Operation, parameter: Json, schemas: Schemas, is_swagger: bool
) -> None:
    holder = next(iter(parameter.get("content", {}).values()), parameter)
    schema = schemas.plain(holder.get("schema", holder))
    place = parameter.get("in", "")
    style = swagger_style(parameter) if is_swagger else openapi_style(parameter, place)
    if isinstance(about := parameter.get("description"), str):
        schema["description"] = about
    required = bool(parameter.get("required"))
    match parameter:
        case {"in": "path" | "query" | "header" | "cookie", "name": str(name)}:
            how = convert(style | {"name": name, "place": place}, Parameter)
            operation.add(how, schema, required)
        case {"in": "body"}:
            operation.body, operation.body_required = schema, required
        case {"in": "formData", "name": str(name)} if schema.get("type") != "file":
            form = operation.body or {"type": "object", "properties": {}, "required": []}
            form["properties"][name] = schema
            form["required"] += [name] * required
            operation.body, operation.content_type = form, FORM
            if schema.get("type") == "array":
                operation.field_styles[name] = convert(style, Style)


def _add_body(operation: Operation, body: Json, schemas: Schemas) -> bool:
    """False if the body is of a kind that a model cannot write, such as a file."""
    content = body.get("content", {})
    kinds = [kind for kind in content if "json" in kind]
    kinds += [kind for kind in content if kind.startswith((FORM, "text/", "*/*"))]
    for kind in kinds or [kind for kind in content if kind.startswith(MULTIPART)]:
        schema = schemas.plain(content[kind].get("schema"))
        if kind.startswith(MULTIPART) and not _is_text_form(schema):
            continue
        operation.body, operation.body_required = schema, bool(body.get("required"))
        if "*" not in kind:
            operation.content_type = kind
        if kind.startswith((FORM, MULTIPART)):
            styles = field_styles(content[kind].get("encoding", {}))
            operation.field_styles = convert(styles, dict[str, Style])
        return True
    return not content


def _is_text_form(schema: Json) -> bool:
    """In a multipart body, a field with no type is a file too."""
    fields = [field.get("items", field) for field in schema.get("properties", {}).values()]
    return bool(fields) and all(
        "type" in field
        and "contentMediaType" not in field
        and field.get("format") not in ("binary", "base64")
        for field in fields
    )


_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def openapi_style(described: Json, place: str) -> Json:
    if any("json" in kind for kind in described.get("content", {})):
        return {"style": "json"}
    style = described.get("style", "simple" if place in ("path", "header") else "form")
    return {
        "style": style,
        "explode": described.get("explode", style in ("form", "cookie")),
        "allowReserved": place == "query" and described.get("allowReserved", False),
    }


def swagger_style(described: Json) -> Json:
    explode = described.get("collectionFormat") == "multi"
    styles = []
    while described.get("type") == "array":
        styles.append(_COLLECTION_FORMATS.get(described.get("collectionFormat", "csv"), "form"))
        described = described.get("items", {})
    style, *item_styles = styles or ["form"]
    return {"style": style, "explode": explode, "itemStyles": item_styles}


def field_styles(encoding: Json) -> Json:
    """A field that names none of these goes by its content type: an object is JSON."""
    return {
        name: openapi_style(described, "query")
        for name, described in encoding.items()
        if described.keys() & {"style", "explode", "allowReserved"}
    }
