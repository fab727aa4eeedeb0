"""Measures the loop detectors: `cost` needs no data, and `accuracy` needs labelled thoughts (see docs/loops.md)."""

import argparse
import json
import lzma
import random
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from midthought.core.loops import LoopDetector, OutputLoopDetector, final_loop
from midthought.core.loops.loop import DEFAULT, LIVE, Thresholds
from midthought.testing.sentences import prose

TOKEN = 5
BATCH = 128
NEAR_COPIES = 100


class Case(NamedTuple):
    text: str
    onset: int | None
    """None unless the thought is a loop."""


class Outcome(NamedTuple):
    case: Case
    alarm: int | None
    """The characters that were fed before the alarm, if there was one."""


class Score(NamedTuple):
    caught: int
    loops: int
    false_alarms: int
    others: int
    median_delay: int
    p90_delay: int

    def __str__(self) -> str:
        return (
            f"recall {self.caught / self.loops:.1%} ({self.caught}/{self.loops}), "
            f"false alarms {self.false_alarms / (self.others or 1):.2%} ({self.false_alarms}/{self.others}), "
            f"delay median {self.median_delay:,}, p90 {self.p90_delay:,}"
        )


def read_cases(paths: Sequence[Path]) -> Iterator[Case]:
    for path in paths:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as lines:
            for row in map(json.loads, lines):
                yield Case(row["text"], row["onset"] if row["label"] == "loop" else None)


def near_copies(cases: Sequence[Case]) -> Iterator[Case]:
    """Loops made from healthy thoughts: a long passage returns, each time with one to three insertions."""
    rng = random.Random(0)
    texts = [text for text, onset in cases if onset is None and len(text) > 9000 and "```" not in text[:9000]]
    for text in rng.sample(texts, min(NEAR_COPIES, len(texts))):
        onset = 1000 + rng.randint(2000, 8000)
        looping = text[:onset]
        while len(looping) < onset + 40_000:
            words = text[1000:onset].split(" ")
            for _ in range(rng.randint(1, 3)):
                words.insert(rng.randrange(len(words)), rng.choice(("Hmm, let me see.", "Wait,", "maybe", "so")))
            looping += " ".join(words)
        yield Case(looping, onset)


def watch(case: Case, thresholds: Thresholds) -> Outcome:
    feed = LoopDetector(thresholds).feed
    starts = range(0, len(case.text), BATCH)
    return Outcome(case, next((start + BATCH for start in starts if feed(case.text[start : start + BATCH])), None))


def score(outcomes: Sequence[Outcome]) -> Score:
    loops = [(case.onset, alarm) for case, alarm in outcomes if case.onset is not None]
    others = [alarm for case, alarm in outcomes if case.onset is None]
    delays = sorted(max(0, alarm - onset) for onset, alarm in loops if alarm)
    median, p90 = (delays[int(share * len(delays))] if delays else 0 for share in (0.5, 0.9))
    return Score(len(delays), len(loops), sum(map(bool, others)), len(others), median, p90)


def is_sound_or_long(case: Case) -> bool:
    return case.onset is None or len(case.text) - case.onset >= LIVE.checklist


def accuracy(cases: Sequence[Case]) -> None:
    generated = list(near_copies(cases))
    for name, thresholds in (("defaults", DEFAULT), ("the guard's", LIVE)):
        outcomes = [watch(case, thresholds) for case in cases]
        long = [each for each in outcomes if is_sound_or_long(each.case)]
        print(f"{name}, all data:", score(outcomes))
        print(f"{name}, loops of {LIVE.checklist:,} characters or more:", score(long))
        print(f"{name}, near copies:", score([watch(case, thresholds) for case in generated]))
    print("final_loop, all data:", end=" ")
    ends = score([Outcome(case, len(case.text) if final_loop(case.text) else None) for case in cases])
    print(f"{ends.caught}/{ends.loops} loops, {ends.false_alarms}/{ends.others} false alarms")
    healthy = [case.text for case in cases if case.onset is None]
    print(f"CPU on the healthy thoughts: {microseconds(LoopDetector, healthy, BATCH):.2f} us a token")


def microseconds(detector: Callable[[], LoopDetector | OutputLoopDetector], texts: Sequence[str], chunk: int) -> float:
    """CPU time for each token's worth of text that was read before any alarm."""
    spent, fed = 0.0, 0
    for text in texts:
        chunks = [text[start : start + chunk] for start in range(0, len(text), chunk)]
        began = time.process_time()
        feed = detector().feed
        fed += chunk * next((count for count, piece in enumerate(chunks, 1) if feed(piece)), len(chunks))
        spent += time.process_time() - began
    return spent / fed * TOKEN * 1e6


def kilobytes_held(detector: Callable[[], LoopDetector | OutputLoopDetector], text: str) -> float:
    tracemalloc.start()
    watcher = detector()
    watcher.feed(text)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held / 1000


def cost() -> None:
    thought = prose(2_500_000)
    table = "".join(f"| {row} | {row * 7919 % 1000} ms | done |\n" for row in range(1800))
    samples = {"prose, 10 kB": thought[:10_000], "prose, 1 MB": thought[:1_000_000]}
    samples |= {"prose, 10 MB": thought[:10_000_000], "table, 40 kB": table[:40_000]}
    for detector in (LoopDetector, OutputLoopDetector):
        print(f"{detector.__name__}: us of CPU a {TOKEN}-character token, fed in batches of {BATCH} and one by one")
        for name, text in samples.items():
            assert detector().feed(text) is None, f"false alarm on {name}"
            batched, single = (min(microseconds(detector, [text], size) for _ in range(3)) for size in (BATCH, TOKEN))
            print(f"  {name:14} {batched:.2f}  {single:.2f}")
        held = (f"{size:,}: {kilobytes_held(detector, thought[:size]):.0f}" for size in (0, 1000, 100_000, 1_000_000))
        print("  kB held, by characters read:", "; ".join(held))
    for size in (2000, 100_000):
        texts = [thought[start : start + size] for start in range(0, 100 * size, size)]
        began = time.process_time()
        assert not any(map(final_loop, texts))
        print(f"final_loop on {size:,} characters: {(time.process_time() - began) / len(texts) * 1e6:.0f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("cost", help="CPU time and memory on generated text")
    commands.add_parser("accuracy", help="recall, false alarms and delay").add_argument("files", nargs="+", type=Path)
    args = parser.parse_args()
    if args.command == "cost":
        cost()
    else:
        accuracy(list(read_cases(args.files)))


if __name__ == "__main__":
    main()
