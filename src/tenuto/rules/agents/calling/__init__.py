"""Finding an agent's tools, judging the calls to them, and running a round of calls."""
