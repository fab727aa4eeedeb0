import base64
import json
import random
import tracemalloc

import pytest

from midthought.loops import OutputLoopDetector
from midthought.testing.sentences import prose
from tests.loops.shapes import HEALTHY, SENTENCE, rows

OPENING = prose(300) + "#"

ASKED_FOR = {
    "a short line a thousand times": "ok\n" * 1000,
    "a sentence a thousand times": SENTENCE * 1000,
    "a long line a thousand times": (prose(300).replace("\n", " ") + "\n") * 1000,
    "a ruler a thousand times": ("=" * 200 + "\n") * 1000,
    "a word five thousand times": "again " * 5000,
    "numbered lines": rows(5000, lambda n, _: f"{n}. I will not talk in class, nor pass notes to my friends.\n"),
    "counting": rows(20_000, lambda n, _: f"{n}\n"),
    "silence in base64": base64.b64encode(b"RIFF" + bytes(65_536)).decode(),
    "zeroed array": "0x00, " * 16_384,
    "prose": prose(50_000),
} | HEALTHY


@pytest.mark.parametrize("shape", ASKED_FOR)
def test_what_users_ask_for_passes_as_text_and_as_an_argument(shape: str) -> None:
    assert OutputLoopDetector().feed(OPENING + ASKED_FOR[shape]) is None
    assert OutputLoopDetector().feed(json.dumps({"content": ASKED_FOR[shape]})) is None


@pytest.mark.parametrize(
    ("unit", "copies"),
    [("again ", 7000), (SENTENCE, 2200), ("print(x)  # again\\n", 2500), ("A", 140_000), ("\ud83d ", 70_000)],
    ids=["word", "sentence", "escaped line", "filler", "lone surrogate"],
)
def test_a_runaway_is_stopped_at_its_first_copy(unit: str, copies: int) -> None:
    loop = OutputLoopDetector().feed(OPENING + unit * copies)
    assert loop is not None
    assert (loop.onset, loop.unit) == (len(OPENING) + len(unit), unit)


@pytest.mark.parametrize("blanks", [(" ", "\n", "\t"), (" ", "\\n", "\\t")], ids=["raw", "escaped"])
def test_a_flood_of_whitespace_is_stopped(blanks: tuple[str, ...]) -> None:
    loop = OutputLoopDetector().feed(OPENING + "".join(random.Random(0).choices(blanks, k=40_000)))
    assert loop is not None
    assert len(OPENING) <= loop.onset < len(OPENING) + 2048


def test_numbered_lines_without_end_are_stopped() -> None:
    loop = OutputLoopDetector().feed(OPENING + rows(21_000, lambda n, _: f"line {n}\n"))
    assert loop is not None
    assert len(OPENING) <= loop.onset < len(OPENING) + 5000


def test_copies_do_not_add_up_across_other_text() -> None:
    assert OutputLoopDetector().feed(SENTENCE * 1500 + prose(20) + SENTENCE * 1500) is None


@pytest.mark.parametrize("chunk", [7, 128, 2049])
def test_the_result_does_not_depend_on_the_chunks(chunk: int) -> None:
    text = OPENING + "again " * 8000
    detector = OutputLoopDetector()
    results = {detector.feed(text[start : start + chunk]) for start in range(0, len(text), chunk)}
    assert results == {None, OutputLoopDetector().feed(text)}
    assert len(results) == 2


def test_memory_is_bounded() -> None:
    text = prose(50_000) + SENTENCE * 2000
    tracemalloc.start()
    try:
        detector = OutputLoopDetector()
        assert detector.feed(text) is None
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 20_000
