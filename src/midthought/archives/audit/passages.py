"""What a cut turn wrote, divided for the page wherever a draft or a loop begins or ends."""

from itertools import pairwise

import msgspec

from midthought.archives.audit.evidence import Findings, describe_draft
from midthought.archives.sessions.cut import Cut
from midthought.core.drafts import Draft, find_drafts


class Span(msgspec.Struct):
    start: int
    text: str
    draft: str = ""
    """What the draft holds, on the span where one begins."""
    in_draft: bool = False
    onset: bool = False
    looping: bool = False


def passages(cut: Cut, findings: Findings) -> dict[str, list[Span]]:
    """By their titles."""
    found = {
        "Thought": _spans(cut.thought, findings.drafts, findings.loops),
        "Answer": _spans(cut.text, find_drafts(cut.text), cut.loops_in_text),
        "Call": _spans(cut.cut_call, [], []),
    }
    return {title: spans for title, spans in found.items() if spans}


def _spans(text: str, drafts: list[Draft], loops: list[tuple[int, int]]) -> list[Span]:
    starts = {draft.start: draft for draft in drafts}
    edges = {0, len(text), *starts, *(draft.end for draft in drafts), *(edge for loop in loops for edge in loop)}
    spans, draft_end = [], 0
    for start, end in pairwise(sorted(edges)):
        span = Span(start, text[start:end], onset=any(start == onset for onset, _ in loops))
        if draft := starts.get(start):
            span.draft, draft_end = describe_draft(draft), draft.end
        span.in_draft = start < draft_end
        span.looping = any(onset <= start < loop_end for onset, loop_end in loops)
        spans.append(span)
    return spans
