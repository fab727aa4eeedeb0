"""Reads a thought: its blocks, the words around them, and which of them the model meant."""
