"""The operations in an OpenAPI 3 or Swagger 2 document."""

from collections.abc import Iterator
from urllib.parse import urljoin, urlsplit

from tenuto.clients.apis.operation import FORM, METHODS, Operation, name_from
from tenuto.clients.apis.schemas import Schemas, resolved
from tenuto.model.codec import Json
from tenuto.model.discovery import ListedTool


def operations(document: Json, address: str, wanted: list[str] | None) -> Iterator[ListedTool]:
    for path, given in document.get("paths", {}).items():
        route = resolved(document, given)
        for method in filter(METHODS.__contains__, route):
            described = route[method]
            name = described.get("operationId") or name_from(method, path)
            if wanted is not None and name not in wanted:
                continue
            servers = described.get("servers") or route.get("servers") or document.get("servers")
            base_url = _server(servers[0], address) if servers else _host(document, address)
            about = described.get("summary") or described.get("description") or ""
            operation = Operation(name, about, method, base_url, path)
            schemas = Schemas(document)
            for parameter in (*route.get("parameters", []), *described.get("parameters", [])):
                _add_parameter(operation, resolved(document, parameter), schemas)
            if _add_body(operation, resolved(document, described.get("requestBody")), schemas):
                yield operation.as_tool()


def _server(server: Json, address: str) -> str:
    url: str = server["url"]
    for name, variable in server.get("variables", {}).items():
        url = url.replace(f"{{{name}}}", str(variable["default"]))
    return urljoin(address, url or "/")


def _host(document: Json, address: str) -> str:
    """Swagger's way to say it. Whatever is left out is as in the description's own address."""
    own = urlsplit(address)
    schemes = document.get("schemes") or [own.scheme]
    scheme = "https" if "https" in schemes else schemes[0]
    return f"{scheme}://{document.get('host') or own.netloc}{document.get('basePath', '')}"


def _add_parameter(operation: Operation, parameter: Json, schemas: Schemas) -> None:
    """Headers and cookies are the agent's author's to set, not the model's."""
    schema = schemas.plain(parameter.get("schema", parameter))
    if isinstance(about := parameter.get("description"), str):
        schema["description"] = about
    required = bool(parameter.get("required"))
    match parameter:
        case {"in": "path" | "query", "name": str(name)}:
            operation.parameters[name] = schema
            operation.required += [name] * required
        case {"in": "body"}:
            operation.body, operation.body_required = schema, required
        case {"in": "formData", "name": str(name)} if schema.get("type") != "file":
            form = operation.body or {"type": "object", "properties": {}, "required": []}
            form["properties"][name] = schema
            form["required"] += [name] * required
            operation.body, operation.content_type = form, FORM


def _add_body(operation: Operation, body: Json, schemas: Schemas) -> bool:
    """False if the body is of a kind that a model cannot write, such as a file."""
    content = body.get("content", {})
    kinds = [kind for kind in content if "json" in kind]
    kinds += [kind for kind in content if kind.startswith((FORM, "text/", "*/*"))]
    if kinds:
        operation.body = schemas.plain(content[kinds[0]].get("schema"))
        operation.body_required = bool(body.get("required"))
        if "*" not in kinds[0]:
            operation.content_type = kinds[0]
    return bool(kinds) or not content
