"""What a peer is made of. Every environment imports this, so it needs the standard library only.

A peer is a `Peer` in `roster.py` and a module in `clients/`. The module runs in a process of its
own, in the peer's environment, and offers:

    @asynccontextmanager
    async def connect(stage: Stage) -> AsyncIterator[Client]

Its agent talks to the model at `{model_url}/v1`, and has one tool, `double(n: int)`, which posts
`{"n": n}` to `{model_url}/double` and returns the JSON. A driver neither measures nor checks.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

# A prompt that begins so must be sent with `stream`, and its answer comes in many pieces.
STREAMED = "Streamed\n"


@dataclass(frozen=True)
class Stage:
    folder: str  # for the database: empty at a launch, and as it was left at a restart
    model_url: str
    server_url: str = ""  # set for the client, once the peer's server is up
    options: dict[str, str] = field(default_factory=dict)  # the peer's own


@dataclass(frozen=True)
class Client:
    run: Callable[[str, str], Awaitable[str]]  # from a run's id and prompt to its final text
    collect: Callable[[str], Awaitable[str]] | None = None  # the same for a run begun before a kill


@dataclass(frozen=True)
class Server:
    url: str
    pid: int  # its CPU counts, with its children's
    stored_bytes: Callable[[], int] | None = None  # by default, the size of `folder`'s *.db files
    database_pid: int | None = None  # of a database server behind it, whose CPU counts too


@dataclass(frozen=True)
class Peer:
    name: str
    client: str  # a module of `clients/`
    environment: str | None = None  # a file of `pins/`, without .txt; by default, the project's
    server: Callable[[Stage], AbstractAsyncContextManager[Server]] | None = None
    prepare: Callable[[], object] | None = None  # downloads, done before any clock starts
    options: dict[str, str] = field(default_factory=dict)
    # If so, the client only sends requests: the server is what a launch times and a kill hits.
    agent_in_server: bool = False
    durable: bool = True  # if not, it is a yardstick, and never "the best peer"
    resumes_by_itself: bool = True
    counts_bytes: bool = True  # whether its database's growth can be read
    warm_up_runs: int = 20
    left_out: dict[str, str] = field(default_factory=dict)  # rows, each with the reason to show
