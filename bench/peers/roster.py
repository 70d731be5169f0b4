"""Who takes part."""

from dataclasses import replace

from bench.peers import servers
from bench.peers.protocol import Peer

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

PEERS = {
    peer.name: peer
    for peer in (
        _TENUTO,
        _BARE_LOOP,
        _LANGGRAPH,
        replace(_LANGGRAPH, name="langgraph-delta", options={"channel": "delta"}),
        _DBOS,
        replace(_DBOS, name="dbos-postgres", server=servers.postgres, launches=1),
    )
}
