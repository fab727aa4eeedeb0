"""Two ledgers: the record holds everything that was billed, and the client is told only what was kept."""

from midthought.exchange.attempt import Attempt
from midthought.jsonio import Json
from midthought.policy.bounds import Allowance
from midthought.wire.events import Usage


class Ledger:
    """Harnesses compact on the figure they are given, so it must describe the reply that they hold."""

    def __init__(self, allowance: Allowance) -> None:
        self.input_tokens: int | None = None
        """The client's own prompt, without anything that we added to it."""
        self.carried = 0
        self._allowance = allowance
        self._reported: Json = {}
        self._characters = 0
        self._thought_tokens = 0
        self._first = True

    def charge(self, attempt: Attempt, keep: bool = True) -> None:
        allowance, reader, tokens = self._allowance, attempt.reader, attempt.output_tokens
        if self._first:
            self._reported = reader.usage
        if self.input_tokens is None and reader.input_tokens is not None:
            self.input_tokens = max(reader.input_tokens - allowance.held, 0)
        # Thinking that ran past the ceiling before we could stop it does not eat the answer's room.
        overshot = self._first or (attempt.halted and allowance.spent < allowance.ceiling and attempt.thinking)
        spent = allowance.spent + tokens
        allowance.spent = min(spent, allowance.ceiling) if overshot else spent
        self._first = False
        if keep:
            self.carried = allowance.held
            allowance.held += tokens
            self._characters += attempt.characters
            share = sum(map(len, attempt.thought)) / attempt.characters if attempt.characters else 0
            self._thought_tokens += reader.thought_tokens or round(tokens * share)

    def discard(self, characters: int) -> None:
        if characters and self._characters:
            left = max(self._characters - characters, 0)
            self._allowance.held = self._allowance.held * left // self._characters
            self._characters = left

    def discard_all(self) -> None:
        self._allowance.held = self._characters = self._thought_tokens = 0

    def usage(self) -> Usage:
        held = self._allowance.held
        return Usage(self.input_tokens or 0, held, min(self._thought_tokens, held), self._reported)
