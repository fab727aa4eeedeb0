from collections import Counter
from collections.abc import Iterator

State = tuple[int, int, int]
"""The columns whose next cell is covered already, those whose last cell is a single, and the singles left."""


def tilings(board: list[str], singles: int) -> int:
    if board and len(board[0]) > len(board):
        board = ["".join(column) for column in zip(*board, strict=True)]
    ways = Counter({(0, 0, singles): 1})
    for row in board:
        for column in range(len(row)):
            before, ways = ways, Counter()
            for state, count in before.items():
                for successor in _successors(state, row, column):
                    ways[successor] += count
    return sum(count for (covered, _, left), count in ways.items() if not covered and not left)


def _successors(state: State, row: str, column: int) -> Iterator[State]:
    (covered, single, left), bit = state, 1 << column
    is_hole, plain = row[column] == "#", single & ~bit
    if is_hole or covered & bit:
        if not (is_hole and covered & bit):
            yield covered & ~bit, plain, left
        return
    yield covered | bit, plain, left
    if column + 1 < len(row) and not covered & bit << 1:
        yield covered | bit << 1, plain, left
    if left and not single & (bit | bit >> 1):
        yield covered, single | bit, left - 1
