"""The agent loop.

A config is compiled once into an `agent`, and a `run` holds one execution of it. The `loop` works
through the run's `agenda`: a list of duties, such as the `model_turn` or a guardrail. `phases` says
which duties there are and in what order, so it is the place to begin. The packages here hold the
duties and their parts, by subject.
"""
