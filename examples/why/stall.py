"""A run that stalls because its worker polls the wrong domain, and what the server says of it.

Start `tenuto serve` first. CONDUCTOR_SERVER_URL names another server than the local one.
"""

import json
import os
from urllib.request import Request, urlopen

API = os.environ.get("CONDUCTOR_SERVER_URL", "http://127.0.0.1:8080/api")


def call(path: str, body: object = None) -> str:
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(API + path, data, {"Content-Type": "application/json"})) as reply:
        return str(reply.read().decode())


pack = {"name": "pack", "taskReferenceName": "pack", "type": "SIMPLE"}
run_id = call("/workflow", {"workflowDef": {"name": "ship", "tasks": [pack]}})
call("/tasks/poll/pack?domain=blue&workerid=packer")  # it gets nothing: the task has no domain

for cause in json.loads(call(f"/workflow/{run_id}/why"))["causes"]:
    print(cause["message"], cause["advice"], sep="\n")
