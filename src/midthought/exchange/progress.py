"""Everything that a turn carries from one attempt into the next.

It is plain data, so it can be stored, and an exchange can start from it. Each method returns a new value.
"""

import msgspec
from msgspec.structs import replace

from midthought.jsonio import Json
from midthought.policy.refusals import Retreat
from midthought.policy.steps import AttemptFacts, Plan, Step
from midthought.reading.reply import ReplyReading
from midthought.verdict import Verdict
from midthought.wire.events import Usage


class Tokens(msgspec.Struct, frozen=True, kw_only=True):
    """The record holds everything that was billed. Harnesses compact on what they are told, so that is what is held."""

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

    def charged(self, reply: ReplyReading, ceiling: int, keep: bool = True) -> "Tokens":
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

    def without(self, characters: int) -> "Tokens":
        if not characters or not self.characters:
            return self
        left = max(self.characters - characters, 0)
        return replace(self, held=self.held * left // self.characters, characters=left)

    def usage(self) -> Usage:
        return Usage(self.prompt or 0, self.held, min(self.thinking, self.held), self.reported or {})


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    thought: str = ""
    """The model's own words, as the client will replay them."""
    text: str = ""
    asides: tuple[tuple[int, str], ...] = ()
    """Our sentences and where they stand in the thought. The model has seen them, and the client has not."""
    inline_closer: str = ""
    """The marker that is due, if the client's text has an open thought in it."""
    signed: bool = False
    """The client has a signed thought. A later one would be bound to a history without it, so it is withheld."""
    out_of_time: bool = False
    out_of_room: bool = False
    tokens: Tokens = Tokens()
    taken: tuple[Plan, ...] = ()
    facts: AttemptFacts = AttemptFacts(verdict=Verdict.UNKNOWN)
    """What last went wrong."""
    retreat: Retreat = Retreat()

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

    def without(self, characters: int) -> "Progress":
        """This much of the output is not carried on, so the client is not told of it."""
        return replace(self, tokens=self.tokens.without(characters))

    def rewound(self, length: int) -> "Progress":
        asides = tuple((at, words) for at, words in self.asides if at <= length)
        return replace(self.without(len(self.thought[length:])), thought=self.thought[:length], asides=asides)

    def taking(self, plan: Plan) -> "Progress":
        asides, tokens = self.asides, self.tokens
        if plan.step.prefills and plan.words:
            asides += ((len(self.thought), f"\n\n{plan.words}\n" if self.thought else f"{plan.words}\n"),)
        if plan.step in (Step.REDO, Step.RETRY):
            tokens = replace(tokens, held=0, characters=0, thinking=0)
        closer = self.inline_closer if plan.step.thinks_on else ""
        return replace(self, taken=(*self.taken, plan), asides=asides, tokens=tokens, inline_closer=closer)

    def before_last_step(self) -> "Progress":
        """As before the last step, which the server did not take."""
        *taken, failed = self.taken
        return replace(
            self, taken=tuple(taken), asides=self.asides[:-1] if failed.step.prefills and failed.words else self.asides
        )
