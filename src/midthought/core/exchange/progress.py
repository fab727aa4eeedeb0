"""Everything that a turn carries from one attempt into the next.

It is plain data, so it can be stored, and an exchange can start from it. Each method returns a new value.
"""

import msgspec
from msgspec.structs import replace

from midthought.base.jsonio import Json
from midthought.core.markup.thoughts import MARKERS
from midthought.core.policy.facts import AttemptFacts
from midthought.core.policy.refusals import Rollback
from midthought.core.policy.steps import Plan, Step
from midthought.core.reading.loops import loop_in_text
from midthought.core.reading.reply import ReplyReading
from midthought.core.turn import estimate_tokens
from midthought.core.verdict import Verdict
from midthought.core.wire.events import THOUGHT, Usage


class Tokens(msgspec.Struct, frozen=True, kw_only=True):
    """A turn's token counts, as the client is told them.

    The record holds everything that was billed. Harnesses compact on what they are told, so that is what is held.
    """

    prompt: int | None = None
    """The client's own prompt, without anything that we added to it."""
    spent: int = 0
    held: int = 0
    """What the next attempt carries in its prompt: the spend, less whatever was discarded."""
    carried: int = 0
    """What the last attempt was given of it."""
    thinking: int = 0
    characters: int = 0
    """The size of what is held."""
    reported: Json | None = None
    """The first reply's own usage object."""

    def charged(self, reply: ReplyReading, ceiling: int, keep: bool = True) -> Tokens:
        reader, new, first = reply.reader, reply.output_tokens, self.reported is None
        # Thinking that ran past the ceiling before we could stop it does not eat the answer's room.
        overshot = first or (reply.halted and self.spent < ceiling and reply.thinking)
        tokens = replace(self, spent=min(self.spent + new, ceiling) if overshot else self.spent + new)
        if first:
            tokens = replace(tokens, reported=reader.usage)
        if self.prompt is None and reader.input_tokens is not None:
            tokens = replace(tokens, prompt=max(reader.input_tokens - self.held, 0))
        if not keep:
            return tokens
        share = reply.thought_characters / reply.characters if reply.characters else 0
        return replace(
            tokens,
            carried=self.held,
            held=self.held + new,
            characters=self.characters + reply.characters,
            thinking=self.thinking + (reader.thought_tokens or round(new * share)),
        )

    def sized_with(self, reply: ReplyReading) -> Tokens:
        """With a running reply counted in, which shows how many characters make a token."""
        return replace(self, held=self.held + reply.estimate, characters=self.characters + reply.characters)

    def count(self, text: str) -> int:
        return len(text) * self.held // self.characters if self.characters else estimate_tokens(len(text))

    def without(self, characters: int) -> Tokens:
        if not characters or not self.characters:
            return self
        left = max(self.characters - characters, 0)
        return replace(self, held=self.held * left // self.characters, characters=left)

    def usage(self) -> Usage:
        return Usage(self.prompt or 0, self.held, min(self.thinking, self.held), self.reported or {})


class ThoughtForm(msgspec.Struct, frozen=True):
    """How the server sends a thought, so that a saved one can be sent in the same way."""

    field: str | None = None
    opener: str = ""
    closer: str = ""
    """Set if it comes in the text."""

    @classmethod
    def of(cls, reply: ReplyReading) -> ThoughtForm:
        field = next((part.head.get("field") for part in reply.reader.parts if part.kind is THOUGHT), None)
        inline = reply.inline
        return cls(field, inline.opener, inline.closer or MARKERS.get(inline.opener) or reply.stray_closer)


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    thought: str = ""
    """The model's own words, as the client will replay them."""
    text: str = ""
    asides: tuple[tuple[int, str], ...] = ()
    """Our sentences and where they stand in the thought. The model has seen them, and the client has not."""
    inline_closer: str = ""
    """The marker that is due, if the client's text has an open thought in it."""
    form: ThoughtForm = ThoughtForm()
    notes: str = ""
    """An earlier turn's thought, which this one was told to go on from."""
    notes_tokens: int = 0
    signed: bool = False
    """The client has a signed thought. A later one would be bound to a history without it, so it is withheld."""
    token: str = ""
    """The service's own handle on the last attempt's cut thought."""
    out_of_time: bool = False
    out_of_room: bool = False
    tokens: Tokens = Tokens()
    taken: tuple[Plan, ...] = ()
    facts: AttemptFacts = AttemptFacts(verdict=Verdict.UNKNOWN)
    """What last went wrong."""
    rollback: Rollback = Rollback()

    @property
    def plan(self) -> Plan | None:
        """The running attempt's. None for the first."""
        return self.taken[-1] if self.taken else None

    def prefill(self) -> str:
        """The thought exactly as the server has it in its cache."""
        pieces, start = [], 0
        for at, words in self.asides:
            pieces += [self.thought[start:at], words]
            start = at
        return "".join([*pieces, self.thought[start:]])

    def without(self, characters: int) -> Progress:
        """This much of the output is not carried on, so the client is not told of it."""
        return replace(self, tokens=self.tokens.without(characters))

    def rewound(self, length: int) -> Progress:
        asides = tuple((at, words) for at, words in self.asides if at <= length)
        return replace(self.without(len(self.thought[length:])), thought=self.thought[:length], asides=asides)

    def taking(self, plan: Plan) -> Progress:
        asides, tokens = self.asides, self.tokens
        if plan.step.prefills and plan.words:
            asides += ((len(self.thought), f"\n\n{plan.words}\n" if self.thought else f"{plan.words}\n"),)
        if plan.step in (Step.REDO, Step.RETRY):
            tokens = replace(tokens, held=0, characters=0, thinking=0)
        closer = self.inline_closer if plan.step.thinks_on else ""
        return replace(self, taken=(*self.taken, plan), asides=asides, tokens=tokens, inline_closer=closer)

    def before_last_step(self) -> Progress:
        """As before the last step, which the server did not take."""
        *taken, failed = self.taken
        return replace(
            self, taken=tuple(taken), asides=self.asides[:-1] if failed.step.prefills and failed.words else self.asides
        )

    def to_save(self) -> Progress:
        """The thought and what goes with it. Steps and rollbacks belong to one request, and text is never stored."""
        is_open = self.plan is None or self.plan.step.thinks_on
        asides = tuple(aside for aside in self.asides if is_open or aside[0] < len(self.thought))
        tokens = Tokens(spent=self.tokens.spent, held=self.tokens.held, characters=self.tokens.characters)
        return replace(self.only_notes(), thought=self.thought, asides=asides, form=self.form, tokens=tokens)

    def carried(self, rest: str) -> Progress:
        """A saved turn as the start of a new one. `rest` is what its last attempt had added to the thought."""
        thought = self.thought + rest
        held, spent = self.tokens.count(thought), self.tokens.spent + self.tokens.count(rest)
        tokens = Tokens(spent=spent, held=held, thinking=held, characters=len(thought), reported={})
        whole = replace(self, thought=thought, tokens=tokens, inline_closer=self.form.closer)
        return whole.rewound(loop.onset) if (loop := loop_in_text(thought)) else whole

    def as_notes(self) -> Progress:
        notes = "\n\n".join(filter(None, (self.notes, self.thought)))
        return Progress(notes=notes, notes_tokens=self.notes_tokens + self.tokens.held)

    def only_notes(self) -> Progress:
        return Progress(notes=self.notes, notes_tokens=self.notes_tokens)


class Carried(msgspec.Struct, frozen=True):
    """What a turn starts from, if an earlier one was interrupted."""

    source: str
    """The id of that turn, or wherever else the thought is from."""
    progress: Progress
    may_be_quoted: bool = False
    """It is the user's own text, and no signed or hidden thought."""
