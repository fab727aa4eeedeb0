"""Why a cut got its verdict, and what its thought holds."""

import msgspec

from midthought.archives.sessions.cut import Cut
from midthought.archives.sessions.formats.journal import first_attempt
from midthought.archives.sessions.model import Wall
from midthought.base.wording import counted, duration
from midthought.core.drafts import Draft, find_drafts
from midthought.core.loops import MIN_CHARS_PER_TOKEN, MIN_UNIQUE_8GRAMS, ClassicMeasures, classic_measures
from midthought.core.verdict import Verdict


class Findings(msgspec.Struct, kw_only=True):
    meaning: str
    evidence: list[str]
    classic: ClassicMeasures
    drafts: list[Draft]
    loops: list[tuple[int, int]]
    """Where each begins and ends in the thought. The guard can meet more than one in a turn."""


def examine(cut: Cut) -> Findings:
    reply = cut.reply
    tokens = cut.record.billed_tokens if cut.record else reply.output_tokens
    only_thought = not reply.has_content and not reply.delivered  # or the count covers more than the thought
    classic = classic_measures(cut.thought, tokens if only_thought else None)
    return Findings(
        meaning=_meaning(cut),
        evidence=list(filter(None, (_size(cut), _window(cut), _content(cut), _loop(cut), reply.error))),
        classic=classic,
        drafts=find_drafts(cut.thought),
        loops=cut.loops,
    )


def describe_classic(classic: ClassicMeasures) -> str:
    parts = []
    if classic.unique_8grams is not None:
        parts.append(f"{classic.unique_8grams:.0%} unique 8-grams (suspect below {MIN_UNIQUE_8GRAMS:.0%})")
    if classic.chars_per_token is not None:
        parts.append(f"{classic.chars_per_token:.1f} characters per token (suspect below {MIN_CHARS_PER_TOKEN})")
    return ", ".join(parts)


def describe_draft(draft: Draft) -> str:
    lines = len(draft.text.splitlines())
    parts = (draft.language, counted(lines, "line"), draft.title)
    return ", ".join(filter(None, parts)) + ("" if draft.complete else " (unfinished)")


def _meaning(cut: Cut) -> str:
    if cut.is_running:
        return "the turn has not ended yet"
    if cut.verdict is Verdict.UNKNOWN and cut.reply.wall is Wall.CAP:
        return "the cap ended the reply, and a server's log keeps no text"
    return cut.verdict.meaning


def _size(cut: Cut) -> str:
    reply = cut.reply
    if not reply.output_tokens:
        return "no token count is recorded" if reply.generated else ""
    attempt = first_attempt(cut.record) if cut.record else None
    text = counted(reply.output_tokens, "token")
    if attempt.estimated if attempt else reply.inexact:
        text = f"about {text}"
    if reply.seconds and not cut.record:
        text += f" in {duration(reply.seconds)}"
    if reply.cap:
        text += f", {reply.output_tokens / reply.cap:.0%} of the {cut.cap_source} cap of {reply.cap:,}"
    return text


def _window(cut: Cut) -> str:
    reply = cut.reply
    if reply.wall is not Wall.WINDOW or not reply.input_tokens:
        return ""
    text = f"prompt and reply came to {reply.input_tokens + (reply.output_tokens or 0):,} tokens"
    return text + (f"; the {cut.window.source} window is {cut.window.tokens:,}" if cut.window else "")


def _content(cut: Cut) -> str:
    reply = cut.reply
    if cut.record or not reply.generated or reply.verdict is Verdict.UNKNOWN:
        return ""
    thought = f"a thought of {counted(len(reply.thought), 'character')}" if reply.thought else "no recorded thought"
    text = f"{counted(len(reply.text), 'character')} of text" if reply.text.strip() else "no text"
    calls = f"calls to {', '.join(call.name for call in reply.calls)}" if reply.calls else "no tool call"
    return f"{thought}, {text}, {calls}"


def _loop(cut: Cut) -> str:
    loop = cut.reply.loop
    return f"it says nothing new from character {loop.onset:,}: {loop.evidence}" if loop else ""
