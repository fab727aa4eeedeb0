"""One turn, from its request to its verdict and recovery. Nothing here does I/O or reads a clock.

`exchange` is the place to start: it ties the other parts together.
"""
