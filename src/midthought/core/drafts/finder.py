"""Turns each block of a thought, however it is written, into drafts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from midthought.core.drafts.calls import drafted_calls
from midthought.core.drafts.diffs import is_diff, read_diff, read_pairs
from midthought.core.drafts.draft import Draft, Edit
from midthought.core.drafts.fences import Fenced, fenced_blocks
from midthought.core.drafts.languages import language_of_code, language_of_path, language_of_tag
from midthought.core.drafts.names import paths_in, title_of
from midthought.core.drafts.unfenced import unfenced_blocks

_PATH_COMMENT = re.compile(
    r"^[ \t]*(?://|#|--|/\*|<!--|;)[ =-]*(?:(?:new )?file(?:name|path)?:? |path: |in )?(?P<path>[\w./\\@~:-]{3,240}?):?"
    r"(?: +\([^\n()]{0,40}\))?[ =-]*(?:\*/|>)?\n",
    re.MULTILINE | re.IGNORECASE,
)
_BARE_EDIT = re.compile(r"^(?:(?:\S+\n)?<{5,9} SEARCH|diff --git |--- (?:a/|/dev/null))", re.MULTILINE)
_SIGNS_OF_AN_EDIT = ("<<<<<", "--")
_BARE_EDIT_END = re.compile(r"^>{5,9} REPLACE *\n?", re.MULTILINE)
_BARE_DIFF_END = re.compile(r"^(?![-+ @\\\n]|diff |index |new file)", re.MULTILINE)
_CALL_TAGS = ("", "json", "xml", "shell", "tool_call", "tool", "python")
_NOT_CODE = ("console", "output", "log", "mermaid", "pseudo", "pseudocode", "math")
_CODE_MARKS = re.compile(r"[;{}]$|\w\(.*\)| = ", re.MULTILINE)


def find_drafts(thought: str) -> list[Draft]:
    """Every block of code in the thought, in order. Whether one is worth keeping is not judged here."""
    return [_finished(draft) for draft in _drafts(thought) if draft.text.strip() or draft.edits]


def holds_code(thought: str) -> bool:
    """Whether some complete block looks like more than a command, an output or a passing line."""
    return any(_is_substantial(_finished(draft)) for draft in _drafts(thought) if draft.complete)


def _is_substantial(draft: Draft) -> bool:
    if draft.edits or draft.path:
        return True
    if draft.language in (*_NOT_CODE, "shell") or "\n" not in draft.text.strip():
        return False
    return bool(draft.language or any(_CODE_MARKS.search(line[:200]) for line in draft.text.split("\n")))


def _drafts(thought: str) -> Iterator[Draft]:
    position = 0
    for outer in _calls_and_fences(thought):
        yield from _in_prose(thought, position, outer.start)
        yield from _in_fence(outer) if isinstance(outer, Fenced) else [outer]
        position = max(position, outer.end)
    yield from _in_prose(thought, position, len(thought))


def _calls_and_fences(thought: str) -> Iterator[Draft | Fenced]:
    """Either may hold the other, as when a call writes a README. The one that starts first is the outer one."""
    blocks: list[Draft | Fenced] = [*fenced_blocks(thought), *drafted_calls(thought, 0)]
    outer = (-1, 0)
    for block in sorted(blocks, key=lambda each: each.start):
        if block.start >= outer[1] or (block.start, block.end) == outer:
            outer = (block.start, block.end)
            yield block


def _in_prose(thought: str, start: int, end: int) -> Iterator[Draft]:
    may_edit = any(thought.find(sign, start, end) >= 0 for sign in _SIGNS_OF_AN_EDIT)  # far quicker than the pattern
    while start < end:
        edit = _BARE_EDIT.search(thought, start, end) if may_edit else None
        stop = edit.start() if edit else end
        for first, last in unfenced_blocks(thought[start:stop]):
            text = thought[start + first : start + last].replace("\r\n", "\n")
            ended = start + last < len(thought) and bool(thought[start + last : start + last + 200].strip())
            complete = ended or text.rstrip().endswith(("\n}", "\nend"))
            yield from _in_fence(Fenced(start + first, start + last, "", text, complete))
        if not edit:
            return
        close = (_BARE_EDIT_END if "SEARCH" in edit[0] else _BARE_DIFF_END).search(thought, edit.end(), end)
        start = close.end() if close else end
        text = thought[stop:start].replace("\r\n", "\n").rstrip("\n") + "\n"
        yield from _in_fence(Fenced(stop, start, "", text, start < len(thought) or bool(read_pairs(text))))


def _in_fence(block: Fenced) -> list[Draft]:
    path = next((path for _, path in paths_in(re.sub(r"[:=]", " ", block.info))), "")
    tag = re.split(r"[\s:{,]", block.info)[0]
    whole = Draft(block.start, block.end, "" if tag == path else language_of_tag(tag), block.text, path=path)
    if not block.closed:
        return [replace(part, complete=False) for part in _by_path_comments(whole)]
    if whole.language in _CALL_TAGS and not path and (calls := list(drafted_calls(block.text, 0))):
        is_script = block.text.startswith("#!") or language_of_code(block.text[: calls[0].start])
        if not is_script and all(call.complete for call in calls):
            return [replace(call, start=block.start, end=block.end) for call in calls]
    if is_diff(whole.language, block.text):
        return [replace(each, path=each.path or path) for each in read_diff(block.start, block.end, block.text)]
    return [_with_pairs(part) for part in _by_path_comments(whole)]


def _by_path_comments(draft: Draft) -> list[Draft]:
    """A comment that holds only a path starts that file's part of the block."""
    marks = [
        (found, path)
        for found in _PATH_COMMENT.finditer(draft.text)
        for _, path in paths_in(found["path"])
        if not found.start() or draft.language != "markdown"
    ]
    if draft.path or not marks:
        return [draft]
    head = draft.text[: marks[0][0].start()]
    if head.strip() and not (head.startswith("#!") and head.count("\n") == 1):
        return [draft]
    ends = [found.start() for found, _ in marks[1:]] + [len(draft.text)]
    texts = [draft.text[found.end() : end] for (found, _), end in zip(marks, ends, strict=True)]
    texts[0] = head + texts[0]
    return [replace(draft, text=text, path=path, language="") for (_, path), text in zip(marks, texts, strict=True)]


def _with_pairs(draft: Draft) -> Draft:
    if not (edits := read_pairs(draft.text)):
        return draft
    named = [path for _, path in paths_in(draft.text.partition("\n")[0])]
    return replace(draft, edits=edits, path=draft.path or "".join(named[:1]))


def _finished(draft: Draft) -> Draft:
    text, path = draft.text.replace("\r\n", "\n"), draft.path.strip()
    return replace(
        draft,
        text=text,
        path=path,
        edits=tuple(Edit(*(side.replace("\r\n", "\n") for side in edit)) for edit in draft.edits),
        language=draft.language or language_of_path(path) or language_of_code(text),
        title=path or title_of(text),
    )
