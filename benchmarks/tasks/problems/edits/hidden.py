import random

from solution import diff


def edits_in_script(old: list[str], new: list[str]) -> int:
    script = diff(list(old), list(new))
    signs = "".join(sign for sign, _ in script)
    assert [line for sign, line in script if sign in " -"] == old
    assert [line for sign, line in script if sign in " +"] == new
    assert set(signs) <= set(" -+") and "+-" not in signs
    return len(signs) - signs.count(" ")


def fewest_edits(old: list[str], new: list[str]) -> int:
    row = list(range(len(new) + 1))
    for line in old:
        above, row = row, [row[0] + 1]
        for place, other in enumerate(new):
            row.append(above[place] if line == other else min(above[place + 1], row[-1]) + 1)
    return row[-1]


def check() -> None:
    rng = random.Random(1)
    for _ in range(1000):
        old, new = (rng.choices("abc", k=rng.randrange(14)) for _ in range(2))
        assert edits_in_script(old, new) == fewest_edits(old, new), (old, new)
    old = rng.choices("abcd", k=100_000)
    new = list(old)
    for _ in range(150):
        del new[rng.randrange(len(new))]
        new.insert(rng.randrange(len(new)), rng.choice("abcd"))
    assert edits_in_script(old, new) <= 300
