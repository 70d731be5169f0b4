"""The parts of a walk through a LangGraph graph."""
