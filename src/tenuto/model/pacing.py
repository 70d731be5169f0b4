"""Marks in the output of a model task, while its provider limits the rate."""

PACED = "waitingForModel"  # it is in the queue of this model
QUEUE_AGAIN = "queueAgain"  # it was refused, and goes back into that queue as the same attempt
