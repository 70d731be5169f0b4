"""Reading a skill, and making an agent of it."""
