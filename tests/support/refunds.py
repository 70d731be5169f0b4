"""A job that touches every kind of step, and the people and workers who see it through.

Its agent looks an order up (http), packs it (worker), and makes two refunds, each approved apart.
The reviewer approves the first and objects to the second, so an answer used twice pays out twice.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import aiohttp

from tests.support.api import agent_task, by_ref, task
from tests.support.mock import calls

TURNS = [("lookup", "lookup"), ("pack", "pack"), ("refund", "first"), ("refund", "second")]
ANSWERS = {"review1": "yes", "review2": "Only one refund is due"}
STEPS = {"lookup", "pack", "first", *(f"model{turn}" for turn in range(len(TURNS) + 1))}

_RUN = "${start.output.executionId}"
WORKFLOW = {
    "name": "refunds",
    "tasks": [
        agent_task("start", name="clerk", prompt="${workflow.input.job}"),
        task("review1", "HUMAN"),
        agent_task("resume1", executionId=_RUN, prompt="${review1.output.answer}"),
        task("review2", "HUMAN"),
        agent_task("resume2", executionId=_RUN, prompt="${review2.output.answer}"),
    ],
    "outputParameters": {"text": "${resume2.output.text}"},
}


class Refunds:
    def __init__(self, server, mock, call_seconds=lambda: 0, look_seconds=0.01):
        self.server, self.mock = server, mock
        self.call_seconds, self.look_seconds = call_seconds, look_seconds
        self.made = defaultdict(list)  # (job, step): [(idempotency key, time)]
        self.acknowledged = {}  # job: workflow id
        mock.brain = self._think
        mock.tools = {"lookup": self._serve, "refund": self._serve}

    async def deploy(self):
        def http(name):
            config = {"url": f"{self.mock.url}/tool/{name}", "method": "POST"}
            return {"name": name, "toolType": "http", "config": config}

        refund = http("refund") | {"approvalRequired": True, "onUnknownOutcome": "retry"}
        tools = [http("lookup"), {"name": "pack"}, refund]
        config = {"name": "clerk", "model": "openai/mock", "tools": tools}
        await self.server.post("/agent/deploy", {"agentConfig": config})

    async def see_through(self, job):
        """Start the job, answer its reviews, and return the workflow once it has ended."""
        start = {"workflowDef": WORKFLOW, "input": {"job": job}, "idempotencyKey": job}
        reply = await self._insist(
            "POST", "/workflow", start | {"idempotencyStrategy": "RETURN_EXISTING"}
        )
        assert reply.status == 200, reply
        id = self.acknowledged[job] = reply.body
        while True:
            reply = await self._insist("GET", f"/workflow/{id}")
            assert reply.status == 200, f"An acknowledged start was lost: {reply}"
            if reply.body["status"] != "RUNNING":
                return reply.body
            for ref, answer in ANSWERS.items():
                if by_ref(reply.body).get(ref, {}).get("status") == "IN_PROGRESS":
                    await self._insist("POST", f"/tasks/{id}/{ref}/COMPLETED", {"answer": answer})
            await asyncio.sleep(self.look_seconds)

    @asynccontextmanager
    async def packers(self, count=1):
        workers = [asyncio.create_task(self._pack()) for _ in range(count)]
        try:
            yield
        finally:
            for worker in workers:
                worker.cancel()
                with suppress(asyncio.CancelledError):
                    await worker

    async def check(self, workflows):
        """All ended well, with one run each, every step made, and each repeat under one key."""
        for workflow in workflows:
            job, tasks = workflow["input"]["job"], by_ref(workflow)
            assert workflow["status"] == "COMPLETED", workflow.get("reasonForIncompletion")
            assert workflow["output"] == {"text": f"{job} is done"}
            for ref, asked in (("start", "first"), ("resume1", "second")):
                assert tasks[ref]["outputData"]["pendingTool"]["parameters"]["step"] == asked
        jobs = [workflow["input"]["job"] for workflow in workflows]
        assert self.made.keys() == {(job, step) for job in jobs for step in STEPS}
        keys = [{key for key, _ in made} for made in self.made.values()]
        assert all(len(used) == 1 for used in keys)
        assert len(set().union(*keys)) == len(keys)
        assert (await self.server.get("/agent/executions"))["totalHits"] == len(jobs)

    def repeats(self):
        return {call: len(made) - 1 for call, made in self.made.items() if len(made) > 1}

    async def finished(self, store):
        """The calls whose results are in the database."""
        found = set()
        for job, id in self.acknowledged.items():
            run_id = (await store.load(id)).tasks[0].output.get("executionId")
            for record in (await store.load(run_id)).tasks if run_id else ():
                if record.status == "COMPLETED" and record.type == "LLM_CHAT_COMPLETE":
                    found.add((job, f"model{record.iteration - 1}"))
                elif record.status == "COMPLETED" and "step" in record.input:
                    found.add((job, record.input["step"]))
        return found

    async def _note(self, job, step, key):
        self.made[job, step].append((key, time.monotonic()))
        await asyncio.sleep(self.call_seconds())

    async def _think(self, body):
        job = next(m["content"] for m in body["messages"] if m["role"] == "user")
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        await self._note(job, f"model{turn}", self.mock.request_headers[-1]["Idempotency-Key"])
        if turn == len(TURNS):
            return f"{job} is done"
        tool, step = TURNS[turn]
        return calls((tool, {"job": job, "step": step}))

    async def _serve(self, request):
        await self._note(**await request.json(), key=request.headers["Idempotency-Key"])
        return {"ok": True}

    async def _pack(self):
        while True:
            reply = await self._insist("GET", "/tasks/poll/batch/pack?count=20&timeout=1000")
            await asyncio.gather(*map(self._pack_one, reply.body))

    async def _pack_one(self, given):
        await self._note(given["inputData"]["job"], "pack", given["taskId"])
        ids = {key: given[key] for key in ("taskId", "workflowInstanceId")}
        await self._insist("POST", "/tasks", ids | {"status": "COMPLETED"})

    async def _insist(self, *request):
        """As a real client would: try again while the server is away."""
        while True:
            with suppress(aiohttp.ClientError):
                reply = await self.server.send(*request)
                if reply.status != 503:
                    assert reply.status < 500, reply
                    return reply
            await asyncio.sleep(self.look_seconds)
