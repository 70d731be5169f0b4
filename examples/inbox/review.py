"""Start the support agent, find its refund in the inbox, and approve half of it.

It needs a server that has the agent's tool, as in docs/inbox.md.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any
from urllib.request import urlopen

API = sys.argv[1]
SUPPORT = Path(__file__).parents[1] / "human_in_the_loop" / "support.json"


def call(path: str, body: object = None) -> Any:
    with urlopen(API + path, json.dumps(body).encode() if body else None) as reply:
        return json.load(reply)


def wait_for(path: str, field: str) -> Any:
    while not (reply := call(path))[field]:
        time.sleep(0.1)
    return reply


request = json.loads(SUPPORT.read_text()) | {"prompt": "My teapot is broken"}
run = call("/agent/start", request)["executionId"]

[pause] = wait_for(f"/inbox?executionId={run}", "pauses")["pauses"]
[refund] = pause["calls"]
half = refund["args"] | {"amount": refund["args"]["amount"] / 2}
verdicts = {refund["id"]: {"approved": True, "args": half}}
call(f"/inbox/{pause['id']}/answer", {"verdicts": verdicts})

wait_for(f"/agent/{run}/status", "isComplete")
for task in call(f"/workflow/{run}")["tasks"]:
    if task["referenceTaskName"] == refund["id"]:
        print(task["outputData"]["result"])
