"""What reaches a run from outside. A command changes the run, and the loop then acts on that."""
