"""Tasks as workers meet them: polls, results, queues and logs."""
