"""A plain table, for lists too long or too urgent to wait for a table library."""

from collections.abc import Collection, Sequence

from midthought.cli.terminal import one_line


def columns(heads: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[str]) -> str:
    cells = [heads, *([cell if cell.isprintable() else one_line(cell) for cell in row] for row in rows)]
    widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    layout = "  ".join(f"{{:{'>' if head in numeric else '<'}{n}}}" for head, n in zip(heads, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in cells)
