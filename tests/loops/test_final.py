import pytest

from midthought.loops import final_loop
from midthought.testing.sentences import prose
from tests.loops.shapes import HEALTHY, LOOSE_LOOPS, SENTENCE, VERBATIM_UNITS

OPENING = prose(500) + "#"
LOOPS = LOOSE_LOOPS | {shape: unit * (6000 // len(unit)) for shape, unit in VERBATIM_UNITS.items()}


@pytest.mark.parametrize("shape", LOOPS)
def test_a_text_cut_inside_a_loop_ends_in_it(shape: str) -> None:
    loop = final_loop(OPENING + LOOPS[shape][:-3])
    assert loop is not None
    assert len(OPENING) - 64 <= loop.onset <= len(OPENING) + 1000


@pytest.mark.parametrize("shape", LOOPS)
def test_a_loop_that_was_escaped_does_not_count(shape: str) -> None:
    assert final_loop(OPENING + LOOPS[shape] + prose(100, seed=2)) is None


@pytest.mark.parametrize("ending", ["", "AA", "\n", "\N{REPLACEMENT CHARACTER}"])
def test_a_short_opening_and_a_flood(ending: str) -> None:
    loop = final_loop("Let me see:" + "AAAA." * 700 + ending)
    assert loop is not None
    assert (loop.onset, loop.unit) == (16, "AAAA.")


def test_the_last_of_two_loops_is_reported_however_long_it_is() -> None:
    before = SENTENCE * 50 + OPENING
    loop = final_loop(before + SENTENCE * 5000)
    assert loop is not None
    assert loop.onset == len(before) + len(SENTENCE)


def test_a_unit_that_ends_by_quoting_itself() -> None:
    quotation = prose(250, seed=3)
    unit = f"{quotation}{prose(400, seed=4)}{quotation}!"
    loop = final_loop(OPENING + unit * 3 + unit[:-1])
    assert loop is not None
    assert loop.unit == unit


@pytest.mark.parametrize("shape", HEALTHY)
def test_honest_repetition_is_no_loop(shape: str) -> None:
    assert final_loop(HEALTHY[shape]) is None
    assert final_loop(f"{OPENING}\n{HEALTHY[shape]}") is None


@pytest.mark.parametrize("text", ["", "\n\n", "No. " * 20, prose(20_000)], ids=["empty", "blank", "short", "long"])
def test_ordinary_text_is_no_loop(text: str) -> None:
    assert final_loop(text) is None
