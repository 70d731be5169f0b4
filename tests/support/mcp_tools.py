"""An MCP server inside the mock."""

import json

from aiohttp import web


def mcp(mock, *names, at="mcp", seen=None, **settings):
    """An `mcp` tool, and its server, whose tools answer with their name and arguments."""

    async def serve(request):
        asked, result = await request.json(), {}
        if seen is not None:
            seen.append((asked["method"], request.headers.get("Authorization")))
        if asked["method"] == "tools/list":
            result = {"tools": [{"name": name, "description": f"Does {name}"} for name in names]}
        elif asked["method"] == "tools/call":
            name, arguments = asked["params"]["name"], asked["params"]["arguments"]
            content = [{"type": "text", "text": json.dumps([at, name, arguments])}]
            result = {"content": content, "isError": name == "fail"}
        return web.json_response({"id": asked.get("id"), "result": result})

    mock.tools[at] = serve
    settings = {"server_url": f"{mock.url}/tool/{at}", **settings}
    return {"name": "mcp_tools", "toolType": "mcp", "config": settings}
