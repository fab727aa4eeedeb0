"""The repository that the agent works in, and what the scripted model says about it."""

from midthought.testing import Prompt, Reply, ToolCall, prose

CAP = 4_096
THOUGHT_TOKENS = 6_000
REQUEST = "Make the tests in test_intervals.py pass."
FILES = {
    "intervals.py": "def merge(intervals):\n    raise NotImplementedError\n",
    "test_intervals.py": """\
import unittest

from intervals import merge


class Merge(unittest.TestCase):
    def test_overlapping(self):
        self.assertEqual(merge([(1, 3), (2, 6)]), [(1, 6)])

    def test_unsorted(self):
        self.assertEqual(merge([(8, 9), (1, 2)]), [(1, 2), (8, 9)])

    def test_contained(self):
        self.assertEqual(merge([(1, 9), (3, 4)]), [(1, 9)])
""",
}
_SOLUTION = """\
def merge(intervals):
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
"""


def script(prompt: Prompt) -> Reply:
    if prompt.results:
        return Reply("The file is written.", "I implemented merge() in intervals.py.")
    return Reply(prose(THOUGHT_TOKENS), calls=(ToolCall("write_file", {"path": "intervals.py", "content": _SOLUTION}),))
