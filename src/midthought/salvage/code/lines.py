"""What can be told about lines of code with no grammar: indentation, brackets, comments and elisions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

Lines = Sequence[str]

WORD = re.compile(r"[^\W\d]\w*")
LEAVES = re.compile(r"\s*(?:return|raise|throw|break|continue)\b")
_COMMENT = re.compile(
    r"\s*(?://|/\*|\*(?:/|\s|$)|#(?![\[!a-z]| +(?:include|define|endif|if|else)\b.*[<A-Z_]{2})|-- |<!--)"
)
_ELISION = re.compile(
    r"(?:\.\.\.|…)[,;]?(?: *(?:#|//|/\*|\().*)?|\.\.\. .* \.\.\.|\.\.\. \(?(?:existing|rest|other|same)\b.*"
    r"|(?://+|#|--|\{?/\*|<!--) *[(\[]?(?:(?:\.\.\.|…).*"
    r"|(?:(?:keep |all )?(?:the )?(?:existing|other|remaining|previous|rest of)\b).*(?:\.\.\.|…).{0,5}"
    r"|(?:(?:keep |all )?(?:the )?(?:existing|other|remaining|previous|rest of(?: the)?)) (?:\w+ )?"
    r"(?:code|fields|methods|imports|logic|cases|tests|body|file|function|method|class|functions|setup|entries|"
    r"members|routes|checks|validation|implementation)(?: here| stays?| goes here)?\W*"
    r"|(?:[\w(),./ ]{0,50} )?\(?(?:unchanged|as before|omitted(?: for brevity)?|stays? the same)\W*)",
    re.IGNORECASE,
)
_CLOSER = re.compile(r"[\])}>]+[\])};,]*(?: *//.*)?|end|fi|done|esac|#endif.*|</\w+>")
_ASSIGNED = re.compile(r"\s*(?:([^=(){}]+?) ?(?::=|(?<![-+*/|&<>!%])=(?![=>]))|(\w{2,}|[\"'][^\"']+[\"'])\??: \S)")
_ALIKE = 0.65
_DOUBLE = r'"(?:\\.|[^"\\\n])*+"?'
_SINGLE = r"'(?:\\.|[^'\\\n]){0,300}+'"
_CHARACTER = r"'(?:\\[^'\n]{0,9}|\\'|[^'\\\n])'"
_TRIPLE = r'"""(?s:.*?)(?:"""|\Z)'
_SLASHES = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_HASH = r"(?<!\S)#.*"
_NOT_CODE = {
    "python": rf"{_TRIPLE}|'''(?s:.*?)(?:'''|\Z)|{_DOUBLE}|{_SINGLE}|#.*",
    "go": rf"{_SLASHES}|{_DOUBLE}|{_CHARACTER}|`[^`]*+`",
    "rust": rf'{_SLASHES}|r#+"(?s:.*?)(?:"#+|\Z)|{_CHARACTER}|"(?:\\(?s:.)|[^"\\])*+"?',
    "sql": rf"--.*|{_DOUBLE}|{_SINGLE}",
    "lua": rf"--.*|{_DOUBLE}|{_SINGLE}",
    "markdown": r"(?!)",
    **dict.fromkeys(("javascript", "typescript", "tsx"), rf"{_SLASHES}|{_DOUBLE}|{_SINGLE}|`(?:\\.|[^`\\])*+`?"),
    **dict.fromkeys(
        ("shell", "ruby", "yaml", "toml", "elixir", "perl", "make"), rf"{_TRIPLE}|{_DOUBLE}|{_SINGLE}|{_HASH}"
    ),
}
_NOT_CODE_ELSEWHERE = rf"{_SLASHES}|{_TRIPLE}|{_DOUBLE}|{_SINGLE}"


def split(text: str) -> list[str]:
    """Unlike `str.splitlines`, this breaks only where git does."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def trimmed(lines: Lines) -> list[str]:
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []


def margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def depth(line: str) -> int:
    return len(margin(line).expandtabs(4))


def squeezed(line: str) -> str:
    return "".join(line.split())


def likeness(first: str, second: str) -> float:
    """From 0 to 1, judged by how the two begin."""
    one, other = squeezed(first)[:150], squeezed(second)[:150]
    return 1.0 if one == other else SequenceMatcher(None, one, other).ratio()


def assigned(line: str) -> str:
    """The variable, field or key that the line sets; empty if there is none."""
    found = _ASSIGNED.match(line[:200])
    return squeezed(found[1] or found[2]) if found else ""


def resembles(old: str, new: str) -> bool:
    """Whether `new` may be `old` after an edit. Lines that set different things are siblings."""
    if assigned(old) and assigned(new):
        return assigned(old) == assigned(new)
    return likeness(old, new) > _ALIKE


def shared_start(first: str, second: str) -> int:
    return next(
        (at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]),
        min(len(first), len(second)),
    )


@lru_cache(maxsize=65_536)
def is_comment(line: str) -> bool:
    return _COMMENT.match(line[:200]) is not None


def is_closer(line: str) -> bool:
    return _CLOSER.fullmatch(line.strip()) is not None


@lru_cache(maxsize=65_536)
def is_elision(line: str) -> bool:
    """A line that stands for code left out, such as `// ... existing`."""
    return len(line) < 200 and _ELISION.fullmatch(line.strip()) is not None


@lru_cache(maxsize=65_536)
def is_distinctive(line: str) -> bool:
    """Whether the line says enough to mark a place, unlike `}` or `else:`."""
    return len(squeezed(line)) >= 4 and bool(WORD.search(line)) and not is_closer(line) and not is_elision(line)


def distinctive(lines: Iterable[str]) -> list[str]:
    return [squeezed(line) for line in lines if is_distinctive(line) and not is_comment(line)]


def words(lines: Iterable[str]) -> set[str]:
    return set(WORD.findall("\n".join(lines)))


def masked(lines: Lines, language: str) -> tuple[str, ...]:
    """The lines with comments dropped and strings emptied. One that starts inside a string starts with NUL."""
    return _masked("\n".join(lines), language) if lines else ()


@lru_cache(maxsize=64)
def _masked(text: str, language: str) -> tuple[str, ...]:
    def blank(found: re.Match[str]) -> str:
        breaks = found[0].count("\n")
        return '""' + "\n\0" * breaks if found[0][0] in "\"'`r" else "\n" * breaks

    return tuple(re.sub(_NOT_CODE.get(language, _NOT_CODE_ELSEWHERE), blank, text).split("\n"))


def outside_fences(lines: Lines) -> list[str]:
    """Markdown with the lines of its code blocks blanked."""
    result, inside = [], False
    for line in lines:
        is_fence = line.lstrip().startswith(("```", "~~~"))
        result.append("" if inside or is_fence else line)
        inside ^= is_fence
    return result


def balance(code: Iterable[str]) -> int:
    """How many brackets the masked lines leave open."""
    text = "".join(code)
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def block_end(lines: Lines, code: Lines, head: int) -> int:
    """The end of what `head` begins: the deeper lines under it, and the lines that close it."""
    level, end, still_open = depth(lines[head]), head + 1, balance(code[head : head + 1])
    for number in range(head + 1, len(lines)):
        text = lines[number].strip()
        inside = still_open > 0 or code[number].startswith("\0") or depth(lines[number]) > level
        # The stars of a block comment stand deeper than the comment does.
        if not text or (not code[number].strip() and (not inside or text.startswith("*"))):
            continue
        closes = depth(lines[number]) == level and text in ("end", "fi", "done", "esac")
        if not (inside or closes or (depth(lines[number]) == level and text in ("{", "where"))):
            break
        end, still_open = number + 1, still_open + balance(code[number : number + 1])
        if closes:
            break
    return end


def opener_of(lines: Lines, row: int) -> int | None:
    """The line that this one is nested under."""
    above = (each for each in range(row - 1, -1, -1) if lines[each].strip() and not is_comment(lines[each]))
    return next((each for each in above if depth(lines[each]) < depth(lines[row])), None)


def indent_step(lines: Lines) -> str:
    """One level of indentation as these lines write it; empty if they show none."""
    margins = [margin(line) for line in lines if line.strip() and not line.lstrip().startswith("*")]
    if sum(each.startswith("\t") for each in margins) > sum(each.startswith(" ") for each in margins):
        return "\t"
    steps = Counter(len(below) - len(above) for above, below in pairwise(margins))
    usual = max((2, 4, 3, 8), key=lambda step: steps[step])
    return " " * usual if steps[usual] else ""


def moved(lines: Lines, language: str, source: str, target: str, step: str = "") -> list[str]:
    """The lines with the margin `source` turned into `target`, and each level under it into `step`."""
    fixed = _inside_literals(lines, language)
    free = [line for line, stays in zip(lines, fixed, strict=True) if not stays and line.strip()]
    own = indent_step(free) or step or "    "
    # A draft that mixes tabs and spaces is copying its file, which does too.
    is_mixed = len({line[0] for line in free if depth(line) > 1}) > 1 and source == target
    step = own if is_mixed else step or own
    return [
        line if stays else _moved(line, source, target, own, step) for line, stays in zip(lines, fixed, strict=True)
    ]


def _moved(line: str, source: str, target: str, own: str, step: str) -> str:
    if not line.strip() or (own == step and line.startswith(source)):
        return target + line.removeprefix(source) if line.strip() else ""
    levels, rest = divmod(depth(line) - depth(source), len(own.expandtabs(4)))
    lead = target + step * levels if levels >= 0 else target[: max(0, len(target) + levels * len(step))]
    return lead + " " * rest + line.lstrip()


def least_margin(lines: Lines, language: str) -> str:
    free = (line for line, code in zip(lines, masked(lines, language), strict=True) if not code.startswith("\0"))
    return min((margin(line) for line in free if line.strip()), key=depth, default="")


def dedented(lines: Lines, language: str) -> list[str]:
    """Without their common margin, or spaces at their ends, which matter only in Markdown and inside a string."""
    common, fixed = least_margin(lines, language), _inside_literals(lines, language)
    ends_in_string = [code.startswith("\0") for code in (*masked(lines, language), "")[1:]]
    lines = [line if stays else line.removeprefix(common) for line, stays in zip(lines, fixed, strict=True)]
    return [
        line if stays or language == "markdown" else line.rstrip()
        for line, stays in zip(lines, ends_in_string, strict=True)
    ]


def _inside_literals(lines: Lines, language: str) -> list[bool]:
    """Indentation inside a string is data, except in a docstring."""
    result, is_docstring = [], False
    for line, code in zip(lines, masked(lines, language), strict=True):
        inside = code.startswith("\0")
        is_docstring = is_docstring if inside else language == "python" and code.strip() in ('""', 'r""')
        result.append(inside and not is_docstring and bool(line))
    return result
