"""What the calls to one model share on a node."""
