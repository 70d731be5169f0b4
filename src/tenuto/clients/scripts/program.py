"""What a child process runs: it reads a request on each line, and answers each with a line.

It imports nothing of Tenuto, and each language only when asked, so that it starts quickly.
"""

import json
import os
import re
import resource
import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

_EVALUATE = Path(__file__).with_name("evaluate.js").read_text()
_PARSE = """source => {
    try { (0, eval)("throw null;" + source); } catch (error) { if (error !== null) throw error; }
}"""
# After a definition, jq refuses `import` and `include`. This is its only other way to a file.
_JQ_PRELUDE = 'def modulemeta: error("modules are not available"); '
_EXACT_BELOW = 2**53  # a double holds every integer under this


class Limits:
    def __init__(self, seconds: str, memory_bytes: str, result_bytes: str) -> None:
        self.seconds = float(seconds)
        self.memory_bytes = int(memory_bytes)
        self.result_bytes = int(result_bytes)

    def check_result(self, size: int) -> None:
        if size > self.result_bytes:
            raise ValueError(f"the result is larger than {self.result_bytes} bytes")


def javascript(limits: Limits, source: str, bindings: str) -> str:
    return str(_javascript_function(limits, _EVALUATE)(json.loads(source), bindings))


def check_javascript(limits: Limits, source: str, _: str) -> str:
    _javascript_function(limits, _PARSE)(json.loads(source))
    return "null"


def _javascript_function(limits: Limits, source: str) -> Any:
    import quickjs

    context = quickjs.Context()  # a new one each time, so that no script sees another's globals
    context.set_memory_limit(limits.memory_bytes // 2)
    return context.eval(source)


def jq(limits: Limits, query: str, value: str) -> str:
    results, size = [], 0
    decoder = json.JSONDecoder(parse_float=_jq_float, parse_int=_jq_integers(query, value))
    for text in _jq_program(json.loads(query)).input_text(value):
        result = decoder.decode(text)
        results.append(json.dumps(result, ensure_ascii=False, separators=(",", ":")))
        limits.check_result(size := size + len(results[-1]) + 1)
    return f"[{','.join(results)}]"


def _jq_float(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < _EXACT_BELOW else number


def _jq_integers(query: str, value: str) -> Callable[[str], int]:
    """jq keeps the digits of an integer that it passes on, but does arithmetic in doubles."""
    given = set(re.findall(r"\d{16,}", f"{query} {value}"))
    bare = re.findall(r"[:,\[]-?(\d{16,})(?=[,\]}])", value)
    at_risk = any(float(digits) >= _EXACT_BELOW for digits in bare)

    def integer(text: str) -> int:
        number = int(text)
        if at_risk and abs(number) >= _EXACT_BELOW and text.lstrip("-") not in given:
            raise ValueError(f"{text} may be rounded: jq's arithmetic is exact only below 2^53")
        return number

    return integer


@lru_cache(maxsize=64)
def _jq_program(query: str) -> Any:
    import jq

    try:
        jq.compile(_JQ_PRELUDE + query)  # alone first, so that an error is about the query
        # As text, because the binding makes a double of every number.
        return jq.compile(f"{_JQ_PRELUDE}({query}\n\n) | tojson")
    except ValueError as error:
        # The rest of the message quotes the prelude, and its columns count it.
        raise ValueError(str(error).partition(" at <top-level>")[0]) from error


def search(limits: Limits, patterns: str, text: str) -> str:
    searched = json.loads(text)
    return json.dumps([bool(re.search(pattern, searched)) for pattern in json.loads(patterns)])


OPERATIONS: dict[str, Callable[[Limits, str, str], str]] = {
    operation.__name__: operation for operation in (javascript, check_javascript, jq, search)
}


def answer(request: bytes, limits: Limits) -> bytes:
    """`+` and the result as JSON, or `-` and the reason as JSON."""
    try:
        operation, source, data = request.decode().split("\t")
        result = OPERATIONS[operation](limits, source, data).encode(errors="replace")
        limits.check_result(len(result))
    except Exception as error:
        reason = "out of memory" if isinstance(error, MemoryError) else str(error).strip()
        return b"-" + json.dumps(reason[:2000]).encode()
    return b"+" + result


def confine(limits: Limits) -> None:
    os.environ.clear()  # Python itself sets a locale there
    os.nice(5)  # the server gets the CPU first
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_AS, (limits.memory_bytes, limits.memory_bytes))


def serve(limits: Limits) -> None:
    """Without a parent, an idle child finds its input closed, and a busy one gets SIGALRM."""
    confine(limits)
    reply = b"ready"
    while True:
        sys.stdout.buffer.write(reply + b"\n")
        sys.stdout.buffer.flush()
        if not (request := sys.stdin.buffer.readline()):
            return
        signal.setitimer(signal.ITIMER_REAL, limits.seconds)
        reply = answer(request, limits)
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    sys.path[:] = sys.argv[4:]
    serve(Limits(*sys.argv[1:4]))
