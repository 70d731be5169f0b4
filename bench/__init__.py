"""Benchmarks of a real server. See docs/performance.md."""
