"""Print an agent's answer as it is written: `python typewriter.py SERVER MODEL PROMPT`."""

import json
import sys
from urllib.request import Request, urlopen

server, model, prompt = sys.argv[1:]
body = json.dumps({"agentConfig": {"name": "writer", "model": model}, "prompt": prompt}).encode()
start = Request(f"{server}/api/agent/start", body, {"Content-Type": "application/json"})
with urlopen(start) as started:
    run_id = json.load(started)["executionId"]

with urlopen(f"{server}/api/agent/stream/{run_id}?deltas=true") as stream:
    for event in (json.loads(line[5:]) for line in stream if line.startswith(b"data:")):
        match event["type"]:
            case "text_delta":
                print(event["content"], end="", flush=True)
            case "text_withdrawn":
                print(" [withdrawn]")
            case "done":
                print()
            case "error":
                sys.exit(event["content"])
