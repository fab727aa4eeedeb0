"""What a turn keeps of an attempt's output, and what is void."""

import msgspec
from msgspec.structs import replace

from midthought.core.exchange import facts
from midthought.core.exchange.attempt import Attempt
from midthought.core.exchange.progress import Progress, ThoughtForm
from midthought.core.exchange.requests import RequestBuilder
from midthought.core.markup.calls import leaked_call
from midthought.core.policy.facts import AttemptFacts
from midthought.core.turn import Turn
from midthought.core.verdict import Verdict

_KEPT_OF_A_FULL_WINDOW = 2 / 3


class KeptOutput(msgspec.Struct, frozen=True):
    progress: Progress
    drops_held_text: bool = False
    dead_text: str = ""
    """What is void, and has been sent. The client is told to discard it."""
    dead_thought: str = ""

    @classmethod
    def of(
        cls, attempt: Attempt, turn: Turn, verdict: Verdict, builder: RequestBuilder, held_text: str, drops_text: bool
    ) -> KeptOutput:
        progress, said, dead = builder.progress, "" if attempt.stand_in else "".join(attempt.text), ""
        sent = said[: max(len(said) - len(held_text), 0)]
        is_unseen_loop = bool(turn.loop and progress.taken and not sent)
        drops_text = drops_text or turn.leaked_call is not None or is_unseen_loop
        if drops_text:
            before_call = sent[: turn.leaked_call]
            progress = progress.without(len(said) - len(before_call))
            said, dead = before_call, sent[len(before_call) :]
        rollback = progress.rollback
        if facts.edits_in_doubt(verdict, attempt, progress.facts):
            rollback = replace(rollback, undone=rollback.undone | attempt.sent.edits)
        progress = replace(
            progress,
            thought=progress.thought + turn.thought,
            text=progress.text + said if said.strip() or progress.text else "",
            inline_closer=attempt.inline.closer,
            form=progress.form if progress.thought else ThoughtForm.of(attempt),
            signed=progress.signed or (attempt.signed and builder.context.profile.checks_signatures),
            token=attempt.reader.resumption_token,
            rollback=rollback,
        )
        return cls(progress, drops_text, dead)

    def with_room_to_answer(self) -> KeptOutput:
        """For a thought that has filled the window."""
        kept = replace(self, progress=replace(self.progress, out_of_room=True))
        return kept._rewound(int(len(self.progress.thought) * _KEPT_OF_A_FULL_WINDOW))

    def without_waste(self, turn: Turn, found: AttemptFacts) -> KeptOutput:
        """Less the calls that cannot be delivered, and the loop."""
        progress = self.progress.without(sum(len(call.arguments) for call in turn.calls[found.whole_calls :]))
        if turn.loop and found.cut_in == "text" and not found.repeats_one_line:
            dead = progress.text[turn.loop.onset :]
            return replace(self, progress=progress.without(len(dead)), dead_text=dead)
        kept = replace(self, progress=progress)
        if turn.loop and found.cut_in == "thought" and not found.sealed and not turn.text.strip():
            return kept._rewound(turn.loop.onset)
        return kept

    def _rewound(self, length: int) -> KeptOutput:
        return replace(self, progress=self.progress.rewound(length), dead_thought=self.progress.thought[length:])


def text_without_markup(held_text: str, attempt: Attempt, turn: Turn, builder: RequestBuilder) -> str:
    """Leaves out a closing marker that ends no thought in the client's text, and a copy of a call that came."""
    text, closer, follows_up = held_text, attempt.stray_closer, bool(builder.progress.taken)
    if closer and closer in held_text:
        before, _, rest = held_text.rpartition(closer)
        if follows_up:
            text = "".join(attempt.text)
        elif attempt.has_own_thought or attempt.inline.opener:
            before = before if attempt.inline.opener else before.replace(closer, "")
            text = before + rest if before.strip() else rest.lstrip("\n")
    if turn.calls and follows_up:
        return text[: leaked_call(text, builder.context.request.tools, lenient=False)]
    return text
