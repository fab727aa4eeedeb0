"""One cut, as text and as JSON."""

from datetime import datetime

import msgspec

from midthought.archives.audit.evidence import Findings, describe_classic, describe_draft
from midthought.archives.sessions.cut import Cut
from midthought.archives.sessions.model import kind_of_cut
from midthought.base.jsonio import Json
from midthought.base.wording import duration, number
from midthought.cli.terminal import one_line, plain
from midthought.core.drafts import holds_code
from midthought.core.record import AttemptRecord, Outcome, TurnRecord, resume_command

_LABEL_WIDTH = 11
_RUNNING = "running"


def render(cut: Cut, findings: Findings) -> str:
    reply = cut.reply
    time = reply.started or reply.ended
    when = f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}" if time else ""
    sections = {"Evidence": findings.evidence, "Classic": [describe_classic(findings.classic)]}
    sections |= _from_journal(cut.record) if cut.record else _from_file(cut)
    sections["Drafts"] = [f"line {line:,}: {text}" for line, text in _outline(cut, findings)]
    if cut.can_be_resumed and not cut.is_running:
        sections["Resume"] = [f"`{resume_command(cut.id)}` starts a run from this thought"]
    if holds_code(cut.thought):
        sections["Salvage"] = [f"the thought holds code: `midthought salvage {cut.id}` rebuilds a patch from it"]
    kind = _RUNNING if cut.is_running else kind_of_cut(cut.verdict, reply.wall)
    lines = [
        "  ".join(filter(None, (cut.id, when, reply.model))),
        f"{kind}: {findings.meaning}",
    ]
    lines.append("")
    for label, entries in sections.items():
        lines += [f"{'' if n else label:{_LABEL_WIDTH}}{entry}" for n, entry in enumerate(filter(None, entries))]
    body = (
        [f"--- Thought, {len(cut.thought):,} characters ---", cut.thought] if cut.thought else ["No thought was kept."]
    )
    if cut.text:
        body += ["--- Text ---", cut.text]
    if cut.cut_call:
        body += ["--- The call that was cut ---", cut.cut_call]
    return "\n".join([*map(one_line, lines), "", *map(plain, body)])


def as_json(cut: Cut, findings: Findings) -> Json:
    reply = cut.reply
    fields = msgspec.structs.asdict(cut)
    del fields["reply"], fields["record"]
    fields |= {name: getattr(reply, name) for name in ("model", "started", "seconds", "cap", "wall", "loop", "error")}
    fields |= {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens, "inexact": reply.inexact}
    fields["window"] = cut.window and cut.window.tokens
    if cut.record:
        fields |= msgspec.structs.asdict(cut.record) | {"billed": _billed(cut.record), "reported": _told(cut.record)}
    else:
        fields |= {"text": reply.text, "calls": reply.calls}
    drafts = [{k: getattr(d, k) for k in ("start", "end", "language", "title", "complete")} for d in findings.drafts]
    fields["verdict"] = _RUNNING if cut.is_running else cut.verdict
    fields |= {"evidence": findings.evidence, "classic": findings.classic, "drafts": drafts}
    return fields | {"loop_spans": findings.loops, "holds_code": holds_code(cut.thought), "thought": cut.thought}


def _outline(cut: Cut, findings: Findings) -> list[tuple[int, str]]:
    marks = [(draft.start, describe_draft(draft)) for draft in findings.drafts]
    marks += [(onset, "the loop begins") for onset, _ in findings.loops]
    outline, line, counted_to = [], 1, 0
    for offset, text in sorted(marks):
        line, counted_to = line + cut.thought.count("\n", counted_to, offset), offset
        outline.append((line, text))
    return outline


def _from_file(cut: Cut) -> dict[str, list[str]]:
    wrote = f"it then wrote {', '.join(cut.written_after)}" if cut.written_after else ""
    return {
        "Session": [f"turn {cut.number:,} of {cut.harness} {cut.session}", cut.source],
        "Worked in": [cut.directory or ""],
        "Next": [cut.afterwards, wrote],
    }


def _from_journal(record: TurnRecord) -> dict[str, list[str]]:
    outcome = f"{record.outcome}, after {duration(record.seconds)}"
    if record.outcome is Outcome.UNFINISHED:
        why = "the turn is still running" if record.is_running else "the guard was killed, or runs elsewhere"
        outcome = f"unfinished: {why}. This is its last checkpoint"
    billed, told = _billed(record), _told(record)
    about = "about " if billed["estimated"] else ""
    usage = [f"billed: {number(billed['input_tokens'])} in, {about}{number(billed['output_tokens'])} out"]
    if told:
        usage.append(f"the client was told: {number(told['input_tokens'])} in, {number(told['output_tokens'])} out")
    if record.kept_tokens:
        usage.append(f"carried past a cut, and not generated again: {record.kept_tokens:,}")
    label = f", labelled {record.label}" if record.label else ""
    return {
        "Request": [f"{record.role} turn on {record.wire}, to {record.server}{label}"],
        "Attempts": [f"{n}. {_attempt(attempt)}" for n, attempt in enumerate(record.attempts, 1)],
        "Outcome": [outcome, record.stayed_out and f"the guard stayed out: {record.stayed_out}"],
        "Tokens": usage if record.attempts else [],
        "Settings": [", ".join(f"{name}={value!r}" for name, value in record.settings.items() if value is not None)],
    }


def _attempt(attempt: AttemptRecord) -> str:
    about = "about " if attempt.estimated else ""
    size = f"{number(attempt.input_tokens)} in, {about}{attempt.output_tokens:,} out"
    cap = f", cap {attempt.cap:,}" if attempt.cap else ""
    status = f"HTTP {attempt.status}" if attempt.status else "unreachable"
    parts = (
        f"{attempt.verdict} ({size}{cap})",
        "" if attempt.status == 200 else status,
        attempt.note.rstrip("."),
        attempt.step and attempt.step.meaning,
    )
    return "; ".join(filter(None, parts))


def _billed(record: TurnRecord) -> Json:
    prompts = [attempt.input_tokens for attempt in record.attempts if attempt.input_tokens is not None]
    return {
        "input_tokens": sum(prompts) if prompts else None,
        "output_tokens": record.billed_tokens,
        "estimated": any(attempt.estimated for attempt in record.attempts),
    }


def _told(record: TurnRecord) -> Json | None:
    """The client gets the first attempt's input and the output that was kept. An error tells it nothing."""
    if not record.attempts or not record.outcome.usable:
        return None
    return {"input_tokens": record.attempts[0].input_tokens, "output_tokens": record.delivered_tokens}
