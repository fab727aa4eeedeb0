"""Tells degenerate repetition from honest work."""
