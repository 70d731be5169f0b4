"""The kernel: mailboxes, commits, claims and timers."""
