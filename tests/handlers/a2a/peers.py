"""A remote agent that speaks strictly one version of A2A, and misbehaves on request."""

import asyncio
import json

from aiohttp import web

from tests.support.api import task

OPERATIONS = {
    "0.3": {"message/send": "send", "message/stream": "stream", "tasks/get": "get",
            "tasks/cancel": "cancel"},
    "1.0": {"SendMessage": "send", "SendStreamingMessage": "stream", "GetTask": "get",
            "CancelTask": "cancel"},
}  # fmt: skip


async def hang(*_):
    await asyncio.Event().wait()


def answering(**response):
    async def answer(*_):
        return web.Response(**response)

    return answer


def refusing(code):
    return answering(text=json.dumps({"error": {"code": code, "message": "No"}}))


class MockPeer:
    """Has one task. A fault stands in for an operation, and lets it happen by returning None."""

    def __init__(self, version):
        self.version = self.label = version
        self.state, self.chunks, self.said = "working", ["Hel", "lo"], None
        self.calls, self.faults, self.stream_ends = [], {}, asyncio.Event()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/", self._rpc)
        app.router.add_get("/.well-known/agent.json", self._card)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.card_url = f"{self.url}/.well-known/agent.json"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def called(self, ref="agent", **inputs):
        defaults = {"agentUrl": self.url, "text": "Hi", "pollIntervalSeconds": 1}
        return task(ref, "AGENT", defaults | inputs, retryCount=0)

    def got(self, operation):
        return [params for name, params in self.calls if name == operation]

    async def _card(self, _):
        here = {"url": self.url, "protocolVersion": self.label}
        interfaces = {"supportedInterfaces": [here | {"protocolBinding": "JSONRPC"}]}
        return web.json_response({"name": "peer"} | (here if self.label == "0.3" else interfaces))

    async def _rpc(self, request):
        body = await request.json()
        operation = OPERATIONS[self.version].get(body["method"])
        if not operation or request.headers["A2A-Version"] != self.version:
            return await refusing(-32601 if self.version == "0.3" else -32009)()
        self.headers = request.headers
        self.calls.append((operation, body["params"]))
        if operation in self.faults and (response := await self.faults[operation]()) is not None:
            return response
        if operation == "stream":
            return await self._stream(request)
        if operation == "cancel":
            self.state = "canceled"
        bare = operation != "send" and self.version == "1.0"
        result = self._task() if bare else self._tagged("task", self._task())
        return web.json_response({"jsonrpc": "2.0", "id": body["id"], "result": result})

    async def _stream(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def emit(kind, fields):
            reply = json.dumps({"result": self._tagged(kind, fields)})
            await response.write(f": ping\r\n\r\ndata:{reply}\r\n\r\n".encode())

        await emit("task", {"id": "t1", "contextId": "c1", "status": self._status()})
        for number, chunk in enumerate(self.chunks):
            artifact = {"artifactId": "a", "parts": [self._text(chunk)]}
            await emit(
                "artifactUpdate", {"taskId": "t1", "artifact": artifact, "append": number > 0}
            )
        await self.stream_ends.wait()
        if self.state == "working":
            request.transport.abort()
        else:
            await emit("statusUpdate", {"taskId": "t1", "status": self._status()})
        return response

    def _tagged(self, kind, fields):
        old = {"kind": kind.replace("Update", "-update")} | fields
        return old if self.version == "0.3" else {kind: fields}

    def _text(self, text):
        return {"text": text} | ({"kind": "text"} if self.version == "0.3" else {})

    def _status(self):
        old = self.version == "0.3"
        state = self.state if old else f"TASK_STATE_{self.state.upper().replace('-', '_')}"
        message = {"role": "agent" if old else "ROLE_AGENT", "parts": [self._text(self.said)]}
        return {"state": state} | ({"message": message} if self.said else {})

    def _task(self):
        artifacts = [{"artifactId": "a", "parts": [self._text(chunk) for chunk in self.chunks]}]
        return {"id": "t1", "contextId": "c1", "status": self._status(), "artifacts": artifacts}
