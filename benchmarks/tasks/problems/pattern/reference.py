from collections import defaultdict


def matches(pattern: str, text: str) -> bool:
    free, reads = _automaton(f"({pattern})")
    states = _closure({0}, free)
    for letter in text:
        states = _closure({state + 1 for state in states if reads.get(state) in (letter, ".")}, free)
    return len(pattern) + 2 in states


def _automaton(pattern: str) -> tuple[dict[int, list[int]], dict[int, str]]:
    """State i is the place before character i."""
    free, reads, groups = defaultdict(list), {}, []
    for place, symbol in enumerate(pattern):
        start = place
        if symbol == "(":
            groups.append([place])
        elif symbol == "|":
            groups[-1].append(place)
        elif symbol == ")":
            start, *bars = groups.pop()
            for bar in bars:
                free[start].append(bar + 1)
                free[bar].append(place)
        if symbol in "()*+?":
            free[place].append(place + 1)
        elif symbol != "|":
            reads[place] = symbol
        following = pattern[place + 1 : place + 2]
        if following in ("*", "+"):
            free[place + 1].append(start)
        if following in ("*", "?"):
            free[start].append(place + 2)
    return free, reads


def _closure(states: set[int], free: dict[int, list[int]]) -> set[int]:
    pending = list(states)
    while pending:
        new = set(free[pending.pop()]) - states
        states |= new
        pending += new
    return states
