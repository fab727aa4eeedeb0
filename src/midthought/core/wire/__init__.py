"""The three protocols. A wire reads bytes into events, writes the client's stream and builds a follow-up request.

It decides nothing.
"""
