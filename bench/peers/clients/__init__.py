"""One module for each peer. It runs in that peer's environment, under `bench.peers.runner`."""
