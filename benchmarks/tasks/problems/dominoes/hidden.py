import random

from solution import tilings

CHESSBOARD_TILINGS = 12_988_816


def by_search(free: frozenset, singles: int, placed: frozenset = frozenset()) -> int:
    if not free:
        return int(singles == 0)
    row, column = cell = min(free)
    partners = free & {(row + 1, column), (row, column + 1)}
    ways = sum(by_search(free - {cell, partner}, singles, placed) for partner in partners)
    if singles and not placed & {(row - 1, column), (row, column - 1)}:
        ways += by_search(free - {cell}, singles - 1, placed | {cell})
    return ways


def check() -> None:
    rng = random.Random(1)
    for _ in range(300):
        width, singles = rng.randint(1, 5), rng.randrange(5)
        board = ["".join(rng.choices(".#", (6, 1), k=width)) for _ in range(rng.randint(1, 4))]
        free = frozenset((y, x) for y, row in enumerate(board) for x, cell in enumerate(row) if cell == ".")
        assert tilings(board, singles) == by_search(free, singles), (board, singles)
    assert tilings(["##"], 0) == 1
    assert tilings(["." * 8] * 8, 0) == CHESSBOARD_TILINGS
    # A wall splits this board into six chessboards.
    assert tilings(["#".join(["." * 8] * 6)] * 8, 0) == CHESSBOARD_TILINGS**6
    assert tilings(["." * 30] * 6, 4) == tilings(["." * 6] * 30, 4) > 0
