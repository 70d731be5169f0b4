"""Agents that plan first, and the child that carries a plan out."""
