"""Judges a finished text."""

from midthought.loops.loop import Loop
from midthought.loops.period import exact_loop


def final_loop(text: str) -> Loop | None:
    """The loop that the text ends in. One that the model escaped does not count."""
    return exact_loop(text, 0, copies=4, length=1500)
