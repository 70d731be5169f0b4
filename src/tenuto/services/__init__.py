"""Use cases, in the shapes that Conductor clients expect."""
