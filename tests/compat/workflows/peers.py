"""What the cases call: web pages, an MCP server and a model. None of them keeps any state."""

from aiohttp import web

from tests.support.mock import calls, failure

ADD = {"name": "add", "description": "Adds a and b", "inputSchema": {"type": "object"}}


def furnish(mock):
    mock.brain = _model
    mock.tools = {"mirror": _mirror, "text": _text, "broken": _broken, "mcp": _mcp}


async def _mirror(request):
    body = await request.json() if await request.read() else None
    seen = {"method": request.method, "query": dict(request.query), "body": body}
    return _undated(web.json_response(seen | {"key": request.headers.get("X-Key")}))


def _text(_):
    return _undated(web.Response(text="plain words"))


def _broken(_):
    return _undated(web.json_response({"error": "no such order"}, status=404))


def _undated(response):
    response.headers["Date"] = "Thu, 01 Jan 2026 00:00:00 GMT"
    return response


async def _mcp(request):
    if request.method != "POST":
        return web.Response(status=405)
    call = await request.json()
    if "id" not in call:
        return web.Response(status=202)
    return {"jsonrpc": "2.0", "id": call["id"], **_mcp_reply(call["method"], call.get("params"))}


def _mcp_reply(method, params):
    match method, params:
        case "initialize", {"protocolVersion": version}:
            server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "sums", "version": "1"}}
            return {"result": {"protocolVersion": version, **server}}
        case "tools/list", _:
            return {"result": {"tools": [ADD]}}
        case "tools/call", {"name": "add", "arguments": {"a": a, "b": b}}:
            return _tool_result(f'{{"sum": {a + b}}}', is_error=False)
        case "tools/call", {"name": "add"}:
            return _tool_result("a and b are required", is_error=True)
    return {"error": {"code": -32602, "message": "Unknown tool"}}


def _tool_result(text, is_error):
    return {"result": {"content": [{"type": "text", "text": text}], "isError": is_error}}


def _model(request):
    """The model's name says what it does."""
    match request["model"]:
        case "parrot":
            return request["messages"][0]["content"]
        case "recorder":
            return " | ".join(f"{each['role']}: {each['content']}" for each in request["messages"])
        case "caller":
            return calls((request["tools"][0]["function"]["name"], {"a": 1, "b": 2}))
    return failure(400, "No such model")
