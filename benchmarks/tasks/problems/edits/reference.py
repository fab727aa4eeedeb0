import itertools


def diff(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    rounds, script = _search(old, new), []
    x, diagonal = len(old), len(old) - len(new)
    for reach in reversed(rounds[1:]):
        start, diagonal_before = _step(reach, diagonal)
        script += [(" ", line) for line in reversed(old[start:x])]
        x = reach[diagonal_before]
        script.append(("-", old[x]) if diagonal_before < diagonal else ("+", new[x - diagonal_before]))
        diagonal = diagonal_before
    script += [(" ", line) for line in reversed(old[:x])]
    runs = itertools.groupby(reversed(script), key=lambda entry: entry[0] == " ")
    return [entry for _, run in runs for entry in sorted(run, key=lambda entry: entry[0] == "+")]


def _search(old: list[str], new: list[str]) -> list[dict[int, int]]:
    """Myers's search: before each round, how far along `old` each diagonal has reached."""
    rounds = [{1: 0}]
    for edits in itertools.count():
        reach = {}
        for diagonal in range(-edits, edits + 1, 2):
            x, _ = _step(rounds[-1], diagonal)
            while x < len(old) and x - diagonal < len(new) and old[x] == new[x - diagonal]:
                x += 1
            if (x, x - diagonal) == (len(old), len(new)):
                return rounds
            reach[diagonal] = x
        rounds.append(reach)
    raise AssertionError


def _step(reach: dict[int, int], diagonal: int) -> tuple[int, int]:
    """The furthest that one more edit gets on this diagonal, and the diagonal that it comes from."""
    return max((reach.get(diagonal + 1, -1), diagonal + 1), (reach.get(diagonal - 1, -2) + 1, diagonal - 1))
