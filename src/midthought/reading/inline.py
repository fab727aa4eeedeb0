"""Splits a thought that arrives in the visible text from the answer, in any family's markers."""

import re

from midthought.markup.quoting import in_code, is_subject
from midthought.markup.thoughts import CLOSERS, HEADERS, MARKERS

_STARTS = (*MARKERS, *HEADERS)
_CLOSER = re.compile("|".join(map(re.escape, CLOSERS)))
_LONGEST_BLANK = 1_024
_MOST_TRIED = 64


class InlineThought:
    """Splits streamed text into thought and answer, wherever the chunks happen to end."""

    def __init__(self, closer: str = "") -> None:
        self.closer = closer
        """The marker that will end the thought that is open, if one is."""
        self.seen = bool(closer)
        self._answering = False
        self._carry = ""

    def split(self, text: str, last: bool = False) -> tuple[str, str]:
        text, self._carry = self._carry + text, ""
        thought: list[str] = []
        at = 0
        while not self._answering:
            if self.closer:
                end = text.find(self.closer, at)
                if end < 0:
                    end = len(text) if last else _start_of_partial(text, at, self.closer)
                    self._carry = text[end:]
                    return "".join([*thought, text[at:end]]), ""
                thought.append(text[at:end])
                at, self.closer = end + len(self.closer), ""
            head = text[at : at + _LONGEST_BLANK]
            start = head.lstrip()
            marker = next((marker for marker in _STARTS if start.startswith(marker)), "")
            # After one thought, another opening marker may be the subject of the answer. What follows it tells.
            may_be_quoted, rest = self.seen and marker in MARKERS, start[len(marker) :]
            is_undecided = (
                len(rest) < 2 if may_be_quoted else any(each.startswith(start) for each in _STARTS if each != marker)
            )
            if is_undecided and not last and len(head) < _LONGEST_BLANK:
                self._carry = text[at:]
                return "".join(thought), ""
            if not marker or (may_be_quoted and is_subject(rest)):
                self._answering = True
            else:
                at += len(head) - len(rest)
                self.closer = MARKERS.get(marker, "")
                self.seen |= bool(self.closer)
        return "".join(thought), text[at:]


def split_unopened(text: str) -> tuple[str, str, str] | None:
    """The thought, its closing marker and the answer, where the prompt opened the thought or the model closes it again.

    A marker in a code block or a sentence, or after a colon, is being talked about.
    """
    chosen = None
    for _, found in zip(range(_MOST_TRIED), _CLOSER.finditer(text), strict=False):
        start, end = found.span()
        before = text[max(start - _LONGEST_BLANK, 0) : start]
        quoted = before.endswith((" ", "`", '"', "'")) and before.strip()
        if not (quoted or before.rstrip().endswith(":") or is_subject(text[end : end + 2]) or in_code(text, start)):
            chosen = found
    if chosen is None or any(opener in text for opener, closer in MARKERS.items() if closer == chosen[0]):
        return None
    thought = text[: chosen.start()].replace(chosen[0], "")
    return thought, chosen[0], InlineThought().split(text[chosen.end() :], last=True)[1]


def opening_quoted(text: str, has_own_thought: bool) -> bool:
    """Whether a finished text that opens with a marker is an answer about it."""
    start = text.lstrip()
    rest = next((start.removeprefix(marker) for marker in MARKERS if start.startswith(marker)), "")
    return is_subject(rest) or (has_own_thought and rest[:1] == " ")


def split_finished(text: str) -> tuple[str, str]:
    """The thought and the answer in a whole text, from a reply that has no thought of its own."""
    inline = InlineThought()
    thought, answer = inline.split(text, last=True)
    if inline.seen:
        return ("", text) if not answer.strip() and opening_quoted(text, False) else (thought, answer)
    unopened = split_unopened(answer)
    return (unopened[0], unopened[2]) if unopened else ("", answer)


def _start_of_partial(text: str, at: int, marker: str) -> int:
    """Where the text ends in the first characters of the marker, or else its end."""
    starts = range(max(len(text) - len(marker) + 1, at), len(text))
    return next((start for start in starts if marker.startswith(text[start:])), len(text))
