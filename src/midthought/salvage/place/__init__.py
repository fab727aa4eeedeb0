"""Finds the file and the lines for each block, and verifies the result."""
