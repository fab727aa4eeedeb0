import random
import subprocess
import sys
import tracemalloc

import pytest

from midthought.core.loops.loop import DEFAULT, LIVE, Thresholds
from midthought.loops import Loop, LoopDetector, final_loop
from midthought.testing.sentences import prose
from tests.loops.shapes import (
    CHINESE_WORDINGS,
    HEALTHY,
    LOOSE_LOOPS,
    NAMES,
    SENTENCE,
    SLOW_WORK,
    VERBATIM_UNITS,
    WORDINGS,
    near_copies,
    reworded,
    rows,
)

# No unit ends as this does, so a repeat cannot reach back into it.
OPENING = prose(500) + "\N{SECTION SIGN}"


def first_alarm(text: str, chunk: int = 16, thresholds: Thresholds = DEFAULT) -> tuple[Loop, int]:
    """The loop, and how much of the text it took."""
    detector = LoopDetector(thresholds)
    for start in range(0, len(text), chunk):
        if loop := detector.feed(text[start : start + chunk]):
            return loop, start + chunk
    raise AssertionError("no loop was found")


@pytest.mark.parametrize("opening", ["", OPENING], ids=["from the start", "after sound work"])
@pytest.mark.parametrize("shape", VERBATIM_UNITS)
def test_a_verbatim_loop_is_stopped_early_and_rewinds_to_its_first_copy(shape: str, opening: str) -> None:
    unit = VERBATIM_UNITS[shape]
    loop, fed = first_alarm(opening + unit * (6000 // len(unit)))
    assert (loop.onset, loop.unit) == (len(opening) + len(unit), unit)
    assert fed - loop.onset < 3000


@pytest.mark.parametrize("seed", range(40))
def test_any_unit_of_up_to_a_thousand_characters_is_stopped(seed: int) -> None:
    rng = random.Random(seed)
    source = rng.choice(list(HEALTHY.values()))
    start = rng.randrange(len(source) // 2)
    unit = source[start : start + rng.randint(1, 1000)]
    opening = prose(rng.randrange(300), seed)
    loop, fed = first_alarm(opening + unit * (6000 // len(unit)))
    assert len(opening) - 16 <= loop.onset <= len(opening) + len(unit)
    assert fed - len(opening) - len(unit) < 3000


@pytest.mark.parametrize("tokens", [600, 2000, 6000])
def test_a_long_unit_is_stopped_in_its_third_copy(tokens: int) -> None:
    unit = prose(tokens, seed=5) + "#"
    loop, fed = first_alarm(OPENING + unit * 3)
    assert (loop.onset, loop.unit) == (len(OPENING) + len(unit), unit)
    assert fed - loop.onset < len(unit) + 2100


@pytest.mark.parametrize("shape", LOOSE_LOOPS)
def test_a_loop_whose_copies_differ_is_stopped_and_the_work_before_it_is_kept(shape: str) -> None:
    loop, fed = first_alarm(OPENING + LOOSE_LOOPS[shape])
    assert len(OPENING) <= loop.onset < len(OPENING) + 500
    assert fed - len(OPENING) < 6000


@pytest.mark.parametrize(("thresholds", "returns"), [(DEFAULT, 1), (LIVE, 2)], ids=["default", "guard"])
@pytest.mark.parametrize("tokens", [450, 1000, 1600])
def test_a_long_passage_that_returns_with_few_changes(tokens: int, thresholds: Thresholds, returns: int) -> None:
    passage = prose(tokens, seed=6)
    text = OPENING + near_copies(passage, 8)
    loop, fed = first_alarm(text, thresholds=thresholds)
    first_return = len(OPENING) + len(passage)
    assert abs(loop.onset - first_return) < 500
    assert returns * len(passage) < fed - first_return < returns * len(passage) + 2000
    ended = final_loop(text, thresholds)
    assert ended is not None
    assert abs(ended.onset - first_return) < 500
    assert final_loop(text + prose(100, seed=2), thresholds) is None


@pytest.mark.parametrize("shape", SLOW_WORK)
def test_the_guard_lets_slow_work_finish(shape: str) -> None:
    for tokens in (0, 9, 200):
        text = f"{prose(tokens)}\n{SLOW_WORK[shape]}"
        assert LoopDetector(LIVE).feed(text) is None
        assert final_loop(text, LIVE) is None


CASE_HEADINGS = {
    "the next number": lambda n, _: f"Case {n}.",
    "any number": lambda _, rng: f"With a limit of {rng.randrange(1000)}:",
    "old numbers in a new order": lambda n, _: f"Set retries to {n % 3}.\nSet workers to {n // 3 % 3}.\nUse {n // 9}.",
    "a word": lambda n, _: f"Now the {NAMES[n]} service.",
}


@pytest.mark.parametrize("tokens", [80, 200, 700])
@pytest.mark.parametrize("difference", CASE_HEADINGS)
def test_the_guard_lets_long_cases_finish_that_differ_in_little(difference: str, tokens: int) -> None:
    heading, case = CASE_HEADINGS[difference], prose(tokens, seed=8)
    text = OPENING + rows(15_000 // len(case), lambda n, rng: f"\n{heading(n, rng)} {case}.")
    assert LoopDetector(LIVE).feed(text) is None
    assert final_loop(text, LIVE) is None


def test_the_guard_stops_long_cases_without_end_at_the_limit_for_a_trace() -> None:
    loop, fed = first_alarm(OPENING + rows(40, lambda n, _: f"\nCase {n}. {prose(500, seed=8)}."), 128, LIVE)
    assert LIVE.trace - 3000 < fed - loop.onset < LIVE.trace + 3000


def test_the_guard_does_not_wait_for_cases_that_come_round_again() -> None:
    cases = rows(3, lambda n, _: f"\nCase {n}. {prose(150, seed=8)}.")
    assert first_alarm(OPENING + near_copies(cases, 12), thresholds=LIVE)[1] < len(OPENING) + LIVE.checklist


@pytest.mark.parametrize(("thresholds", "span"), [(DEFAULT, 8192), (LIVE, 24_576)], ids=["default", "guard"])
def test_an_argument_that_goes_round_in_new_sentences(thresholds: Thresholds, span: int) -> None:
    text = OPENING + reworded(WORDINGS, " ", 450)
    loop, fed = first_alarm(text, thresholds=thresholds)
    assert span - 1000 < fed - len(OPENING) < span + 4200
    assert first_alarm(text, 1000, thresholds)[0] == loop
    ended = final_loop(text, thresholds)
    assert ended is not None
    assert all(len(OPENING) < each.onset < len(OPENING) + 2000 for each in (loop, ended))
    assert final_loop(text + prose(100, seed=2), thresholds) is None


def test_such_an_argument_in_a_script_without_spaces() -> None:
    loop, fed = first_alarm(OPENING + reworded(CHINESE_WORDINGS, "", 800))
    assert len(OPENING) < loop.onset < fed < len(OPENING) + 12_500


def test_an_argument_that_keeps_bringing_new_matter_passes() -> None:
    points = reworded(WORDINGS, "\n", 400).splitlines()
    text = rows(50, lambda n, _: f"{' '.join(points[8 * n - 8 : 8 * n])} {prose(40, seed=n)}. ")
    assert LoopDetector().feed(text) is None
    assert final_loop(text) is None


def test_the_guard_stops_a_swapped_word_only_at_the_limit_for_a_trace() -> None:
    loop, fed = first_alarm(OPENING + rows(4000, lambda _, rng: f"Maybe it is {_word(rng)}? No. "), thresholds=LIVE)
    assert LIVE.trace - 500 < fed - loop.onset < LIVE.trace + 2500


def _word(rng) -> str:
    return "".join(rng.choices("abcdefghijklmnop", k=7))


def test_the_guard_stops_bare_counting_at_the_limit_for_a_checklist() -> None:
    loop, fed = first_alarm(OPENING + rows(5000, lambda number, _: f"{number}, "), thresholds=LIVE)
    assert LIVE.checklist <= fed - loop.onset < LIVE.checklist + 1000


def test_a_loose_loop_rewinds_to_the_end_of_a_sentence() -> None:
    text = OPENING + LOOSE_LOOPS["counter in one line"]
    assert text[: first_alarm(text)[0].onset].endswith("either. ")


@pytest.mark.parametrize("shape", ["table of numbers", "worked cases", "eight drafts"])
def test_honest_repetition_just_before_a_loop_is_kept(shape: str) -> None:
    sound = OPENING + HEALTHY[shape]
    assert first_alarm(sound + SENTENCE * 50)[0].onset >= len(sound)


@pytest.mark.parametrize("row", ["| {} | ok |\n", "id={},"])
def test_rows_without_end_are_stopped_at_last(row: str) -> None:
    loop, fed = first_alarm(OPENING + rows(20_000, lambda number, _: row.format(number)))
    assert len(OPENING) <= loop.onset < len(OPENING) + 500
    assert 40_000 < fed - loop.onset < 60_000


def test_a_fence_that_is_never_closed_hides_no_loop_for_good() -> None:
    sound = "```python\n" + prose(5000)
    assert first_alarm(sound + LOOSE_LOOPS["argued again"])[0].onset >= len(sound)


@pytest.mark.parametrize("shape", HEALTHY)
def test_honest_repetition_passes(shape: str) -> None:
    for tokens in (0, 9, 200):
        assert LoopDetector().feed(f"{prose(tokens)}\n{HEALTHY[shape]}\n{prose(100, seed=1)}") is None


def test_a_long_healthy_thought_passes() -> None:
    assert LoopDetector().feed(prose(100_000)) is None


@pytest.mark.parametrize("shape", [*LOOSE_LOOPS, *VERBATIM_UNITS])
def test_the_result_does_not_depend_on_the_chunks(shape: str) -> None:
    text = OPENING + (LOOSE_LOOPS.get(shape) or VERBATIM_UNITS[shape] * 3000)[:8000]
    whole = LoopDetector().feed(text)
    assert [first_alarm(text, chunk)[0] for chunk in (1, 5, 127, 128, 1000)] == [whole] * 5


def test_the_result_is_the_same_in_another_process() -> None:
    text = OPENING + LOOSE_LOOPS["swapped word"]
    code = "import sys, midthought.loops as loops; print(loops.LoopDetector().feed(sys.stdin.buffer.read().decode()))"
    child = subprocess.run([sys.executable, "-c", code], input=text.encode(), capture_output=True, check=True)
    assert child.stdout.decode().strip() == str(first_alarm(text)[0])


def test_the_alarm_stays_whatever_follows() -> None:
    detector = LoopDetector()
    loop = detector.feed(SENTENCE * 50)
    assert loop is not None
    assert [detector.feed(""), detector.feed(prose(2000)), detector.feed("!" * 5000)] == [loop] * 3


@pytest.mark.parametrize("row", ["The password is hunter. ", "Try number {} with the password hunter. "])
def test_the_evidence_does_not_quote_the_thought(row: str) -> None:
    loop, _ = first_alarm(rows(200, lambda number, _: row.format(number)))
    assert "hunter" in loop.unit
    assert loop.evidence
    assert "hunter" not in loop.evidence


@pytest.mark.parametrize(("tokens", "most_bytes"), [(0, 3000), (200, 15_000), (60_000, 200_000)])
def test_memory_is_small_and_bounded(tokens: int, most_bytes: int) -> None:
    text = prose(tokens)
    tracemalloc.start()
    try:
        detector = LoopDetector()
        assert detector.feed(text) is None
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < most_bytes
