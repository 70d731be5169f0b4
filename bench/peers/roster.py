"""Who takes part."""

from dataclasses import replace

from bench.peers import conductor_server, restate_server, servers, temporal_server
from bench.peers.protocol import Peer
from tests.support.conductor import fetched_jar

_TENUTO = Peer(
    "tenuto",
    "tenuto",
    server=servers.tenuto,
    agent_in_server=True,
    warm_up_runs=100,
    runs_together=2000,
    runs_alone=200,
)
_BARE_LOOP = Peer(
    "bare-loop",
    "bare_loop",
    durable=False,
    warm_up_runs=100,
    runs_together=2000,
    runs_alone=200,
    left_out={"restart": "keeps nothing"},
)
_LANGGRAPH = Peer("langgraph", "langgraph", "langgraph", resumes_by_itself=False)
_DBOS = Peer("dbos-sqlite", "dbos", "dbos", runs_together=150)
_TEMPORAL = Peer(
    "temporal",
    "temporal",
    "temporal",
    server=temporal_server.serve,
    prepare=temporal_server.program,
    warm_up_runs=10,
    runs_together=100,
    runs_alone=10,
)
_CONDUCTOR = Peer(
    "conductor-sqlite",
    "conductor",
    server=conductor_server.on_sqlite,
    prepare=fetched_jar,
    agent_in_server=True,
    warm_up_runs=20,
    runs_together=50,
    runs_alone=5,
    launches=1,
    left_out={"restart": "has no driver for this row"},
)
_CONDUCTOR_ON_POSTGRES = replace(
    _CONDUCTOR,
    name="conductor-postgres",
    server=conductor_server.on_postgres,
    warm_up_runs=50,
    left_out=_CONDUCTOR.left_out | dict.fromkeys(["launch", "long"], "see conductor-sqlite"),
)

PEERS = {
    peer.name: peer
    for peer in (
        _TENUTO,
        _BARE_LOOP,
        _LANGGRAPH,
        replace(_LANGGRAPH, name="langgraph-delta", options={"channel": "delta"}),
        _DBOS,
        replace(_DBOS, name="dbos-postgres", server=servers.postgres, launches=1),
        _TEMPORAL,
        _CONDUCTOR,
        _CONDUCTOR_ON_POSTGRES,
    )
}

# Engines with no agent framework, each running a function of `functions.py`.
_PLAIN = {"function": "summing"}
ENGINES = {
    peer.name: peer
    for peer in (
        Peer("tenuto", "tenuto_plain", options=_PLAIN),
        Peer("tenuto-postgres", "tenuto_plain", server=servers.postgres, options=_PLAIN),
        Peer("dbos-plain-sqlite", "dbos_plain", "dbos", options=_PLAIN),
        Peer("dbos-plain-postgres", "dbos_plain", "dbos", servers.postgres, options=_PLAIN),
        Peer(
            "restate",
            "restate",
            "restate",
            server=restate_server.serve,
            prepare=restate_server.program,
            options=_PLAIN,
        ),
    )
}
