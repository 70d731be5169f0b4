"""How long a process that is told to stop waits for its calls in flight, by default."""

DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows before it kills
