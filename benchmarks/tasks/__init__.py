"""Pass rate, tokens and time of your own harness and model on a few hard tasks, bare against guarded.

Each folder in problems/ is one task. The model sees `task.md` and writes `solution.py`, which `hidden.py` then tests.
`reference.py` shows that the tests can be passed.
"""
