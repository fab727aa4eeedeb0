import itertools
import random
import re
from pathlib import Path

from solution import matches


def random_pattern(rng: random.Random, depth: int) -> str:
    def atom() -> str:
        body = f"({random_pattern(rng, depth - 1)})" if depth and rng.random() < 0.4 else rng.choice("aab.")
        return body + rng.choice(["", "", "*", "+", "?"])

    return "|".join("".join(atom() for _ in range(rng.randrange(3))) for _ in range(rng.randint(1, 2)))


def check() -> None:
    assert not re.search(r"^\s*(import|from) re\b", Path("solution.py").read_text(encoding="utf-8"), re.MULTILINE)
    rng = random.Random(1)
    texts = ["".join(letters) for size in range(5) for letters in itertools.product("ab", repeat=size)]
    for pattern in (random_pattern(rng, 2) for _ in range(300)):
        for text in texts:
            assert matches(pattern, text) == bool(re.fullmatch(pattern, text)), (pattern, text)
    assert not matches("((a*)*)*b", "a" * 2000)
    assert matches("a?" * 60 + "a" * 60, "a" * 60)
    assert matches("(a|aa|)+", "a" * 2000)
