import operator
import re
from fractions import Fraction

BINDING = {"(": 0, "+": 1, "-": 1, "*": 2, "/": 2, "negate": 3, "^": 4}
BINARY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}


def evaluate(text: str) -> Fraction:
    values, waiting, wants_value = [], [], True
    for token in re.findall(r"[0-9]+|\S", f"({text})"):
        if values and not waiting:
            raise ValueError("a parenthesis closes nothing")
        if wants_value and token in ("(", "-"):
            waiting.append("(" if token == "(" else "negate")
        elif wants_value:
            values.append(Fraction(int(token)))
            wants_value = False
        elif token == ")":
            _reduce(values, waiting, 1)
            waiting.pop()
        elif token in BINARY:
            _reduce(values, waiting, BINDING[token] + (token == "^"))
            waiting.append(token)
            wants_value = True
        else:
            raise ValueError(f"an operator is missing before {token}")
    if waiting:
        raise ValueError("a parenthesis is left open")
    return values[0]


def _reduce(values: list[Fraction], waiting: list[str], least: int) -> None:
    while BINDING[waiting[-1]] >= least:
        name, right = waiting.pop(), values.pop()
        if name == "^" and right.denominator != 1:
            raise ValueError("the exponent is not an integer")
        try:
            values.append(-right if name == "negate" else BINARY[name](values.pop(), right))
        except ZeroDivisionError:
            raise ValueError("division by zero") from None
