"""What the peers of both versions share. They run in the SDK's environment, not in ours.

A peer serves an agent made with the SDK, and these routes for the test:

    GET  /calls    the JSON-RPC requests that the agent has had
    POST /release  lets the agent finish
    POST /reset    forgets both
    POST /client   has the SDK's client do something, and gives a line of JSON for each result
"""

import asyncio
import json
import socket
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

LISTENER = socket.socket(fileno=int(sys.argv[1]))
URL = f"http://127.0.0.1:{LISTENER.getsockname()[1]}/"
CARD = {
    "name": "forecaster",
    "description": "Tells the weather",
    "version": "1",
    "default_input_modes": ["text/plain", "application/json"],
    "default_output_modes": ["text/plain", "application/json"],
    "skills": [{"id": "rain", "name": "Rain", "description": "Foresees it", "tags": ["weather"]}],
}

_calls = []
_released = asyncio.Event()


async def act(text, updater, text_part):
    """The agent itself: it asks, fails, or answers in two chunks with a wait between them."""
    if text == "ask":
        question = updater.new_agent_message([text_part("Which city?")])
        return await updater.requires_input(question)
    if text == "fail":
        return await updater.failed(updater.new_agent_message([text_part("No satellite")]))
    await updater.start_work()
    await updater.add_artifact([text_part("Rain in ")], "forecast")
    await _released.wait()
    await updater.add_artifact([text_part(text)], "forecast", append=True, last_chunk=True)
    return await updater.complete()


def serve(routes, client):
    async def calls(_):
        return JSONResponse(_calls)

    async def release(_):
        _released.set()
        return JSONResponse({})

    async def reset(_):
        _released.clear()
        _calls.clear()
        return JSONResponse({})

    async def drive(request):
        return StreamingResponse(_lines(client(**await request.json())))

    controls = [
        Route("/calls", calls),
        Route("/release", release, methods=["POST"]),
        Route("/reset", reset, methods=["POST"]),
        Route("/client", drive, methods=["POST"]),
    ]
    app = _recording(Starlette(routes=[*controls, *routes]))
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([LISTENER])


async def _lines(results):
    try:
        async for result in results:
            yield json.dumps(result) + "\n"
    except Exception as error:
        # The 0.3 client has one class for all JSON-RPC errors, and the cause inside it.
        yield json.dumps({"error": f"{error!r} {getattr(error, 'error', '')}"}) + "\n"


def _recording(app):
    async def recorded(scope, receive, send):
        body = bytearray()

        async def receiving():
            event = await receive()
            if event["type"] == "http.request":
                body.extend(event["body"])
                if body and not event.get("more_body"):
                    _calls.append(json.loads(body))
            return event

        await app(scope, receiving if scope.get("path") == "/" else receive, send)

    return recorded
