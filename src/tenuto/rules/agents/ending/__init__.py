"""Whether a run may end, and what it then says."""
