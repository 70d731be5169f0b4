"""A run in memory, and what every step uses: its results, pauses and children."""
