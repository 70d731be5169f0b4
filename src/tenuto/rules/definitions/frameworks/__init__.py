"""Agents from other frameworks, each translated into our own config."""
