"""Reads source files and drafts: their lines, definitions, imports and syntax."""
