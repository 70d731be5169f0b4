"""The steps of a plain turn: the model's call, then its tool calls, or else the run's end."""
