"""Splits a thought that arrives in the visible text from the answer, in any family's markers."""

import re
from itertools import islice

from midthought.core.markup.quoting import in_code, is_subject
from midthought.core.markup.thoughts import CLOSERS, HEADERS, MARKERS

_STARTS = (*MARKERS, *HEADERS)
_CLOSER = re.compile("|".join(map(re.escape, CLOSERS)))
_LONGEST_BLANK = 1_024
_MOST_TRIED = 64
_LONGEST_REMARK = 600
_END_OF_MESSAGE = "<|end|>"
"""It closes Harmony's thought, and also ends the whole reply of other families."""


class InlineThought:
    """Splits streamed text into thought and answer, wherever the chunks happen to end."""

    def __init__(self, closer: str = "") -> None:
        self.closer = closer
        """The marker that will end the thought that is open, if one is."""
        self.seen = bool(closer)
        self.opener = ""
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
            if not marker or (may_be_quoted and (is_subject(rest) or rest.startswith(" "))):
                self._answering = True
            else:
                at += len(head) - len(rest)
                self.closer = MARKERS.get(marker, "")
                self.opener = self.opener or (marker if self.closer else "")
                self.seen |= bool(self.closer)
        return "".join(thought), text[at:]


def split_unopened(text: str, lenient: bool = True) -> tuple[str, str, str] | None:
    """The thought, its closing marker and the answer, where the prompt opened the thought or the model closes it again.

    A marker in code or in a sentence is being talked about. So, if `lenient`, is one after a space or a colon.
    """
    chosen = None
    for found in islice(_CLOSER.finditer(text), _MOST_TRIED):
        start, end = found.span()
        before = text[max(start - _LONGEST_BLANK, 0) : start]
        introduced = (before.endswith((" ", "`", '"', "'")) and before.strip()) or before.rstrip().endswith(":")
        if not ((lenient and introduced) or is_subject(text[end : end + 2]) or in_code(text, start)):
            chosen = found
    if chosen is None or any(opener in text for opener, closer in MARKERS.items() if closer == chosen[0]):
        return None
    if chosen[0] == _END_OF_MESSAGE and not text[chosen.end() :].lstrip().startswith(HEADERS):
        return None
    thought = text[: chosen.start()].replace(chosen[0], "")
    return thought, chosen[0], InlineThought().split(text[chosen.end() :], last=True)[1].lstrip("\n")


def opening_quoted(text: str, has_own_thought: bool) -> bool:
    """Whether a finished text that opens with a marker, and has no answer after it, is an answer about it."""
    start = text.lstrip()
    rest = next((start.removeprefix(marker) for marker in MARKERS if start.startswith(marker)), "")
    is_remark = rest[:1] == " " and len(rest) < _LONGEST_REMARK
    return is_subject(rest) or is_remark or (has_own_thought and rest[:1] not in ("\n", "<", ""))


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
