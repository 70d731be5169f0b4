"""What a model task's input and output say about moving on to another model."""

HAS_FALLBACK = "_hasFallback"  # true in the input of a call that another model could take
# True in the output of a call that failed.
RATE_LIMITED = "rateLimited"
OUT_OF_CREDIT = "outOfCredit"
SKIPPED = "skipped"  # it was not sent, since its model was known to be down

LONGEST_RATE_WAIT_SECONDS = 30  # a rate limit that lasts longer counts as an outage
OPENING_TOKENS = 3  # a stream's opening event counts a few, even if an outage is all that follows
