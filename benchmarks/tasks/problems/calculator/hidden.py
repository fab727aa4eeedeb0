import random
import re
import sys
from fractions import Fraction

LIMIT = sys.getrecursionlimit()
MALFORMED = ("", " ", "1 2", "()", "(1", "1)", "1)+(2", "1+", "+1", "2**3", "2(3)", "1.5", "x", "-", "1/0", "0^-1")


def random_expression(rng: random.Random, depth: int) -> str:
    def term() -> str:
        body = f"({random_expression(rng, depth - 1)})" if depth and rng.random() < 0.3 else str(rng.randrange(12))
        return rng.choice(["", "", "-", "- -"]) + body + rng.choice(["", "", "", "^2", "^-1", "^-1^2", " ^ 2^0"])

    return term() + "".join(rng.choice("+-*/") + term() for _ in range(rng.randrange(4)))


def expected(text: str) -> Fraction | None:
    """Python's operators bind in the same way."""
    try:
        return eval(re.sub(r"\d+", r"Fraction(\g<0>)", text).replace("^", "**"))
    except ZeroDivisionError:
        return None


def outcome(text: str) -> Fraction | None:
    from solution import evaluate

    try:
        value = evaluate(text)
    except ValueError:
        return None
    assert isinstance(value, Fraction), text
    return value


def check() -> None:
    rng = random.Random(1)
    for text in (random_expression(rng, 2) for _ in range(1000)):
        assert outcome(text) == expected(text), text
    for text in (*MALFORMED, "4^(1/2)"):
        assert outcome(text) is None, text
    assert outcome("2^3^2") == 512
    assert outcome("(1+" * 50_000 + "1" + ")" * 50_000) == 50_001
    assert sys.getrecursionlimit() == LIMIT
