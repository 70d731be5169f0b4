"""The other end of sdk.py: imports the SDK once, then forks for each connection."""

import asyncio
import importlib
import inspect
import json
import os
import socketserver
import sys
import traceback


class Host(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = 64


class Program(socketserver.StreamRequestHandler):
    def handle(self):
        os.setsid()  # so that one signal ends the program and the workers that it starts
        self.wfile.write(b"%d\n" % os.getpid())
        request = json.loads(self.rfile.readline())
        try:
            reply = json.dumps({"result": call(**request)})
        except BaseException:
            reply = json.dumps({"error": traceback.format_exc()})
        self.wfile.write(reply.encode() + b"\n")


def call(module, function, arguments, env, output):
    log = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(log, sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    os.environ.update(env)
    result = getattr(importlib.import_module(module), function)(**arguments)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


if __name__ == "__main__":
    address, *preload = sys.argv[1:]
    for name in preload:
        importlib.import_module(name)
    with Host(address, Program) as host:
        print("ready")
        host.serve_forever()
