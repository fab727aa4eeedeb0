"""Loops across turns: the model is told once that it is repeating itself, and listeners hear if it goes on."""

import logging
from collections.abc import Callable, Collection

import msgspec
from cachetools import LRUCache

from midthought.core.exchange.memory import Caller
from midthought.guard.stall import Action
from midthought.guard.stall.cycles import Cycle

log = logging.getLogger("midthought")


class _Conversation(msgspec.Struct):
    cycle: Cycle = msgspec.field(default_factory=Cycle)
    length: int = 0
    was_told: bool = False


class CallLoops:
    def __init__(self, repeats: int) -> None:
        """The model is told after `repeats` rounds, and has as many again to get out. Zero turns that off."""
        self.listeners: list[Callable[[str], None]] = []
        self.saw_several = False
        """More than one conversation has come through the guard."""
        self._repeats = repeats
        self._conversations: LRUCache[str, _Conversation] = LRUCache(1_000)

    def add(self, caller: Caller, length: int, actions: Collection[Action]) -> None:
        """Counts a turn's actions. `length` is that of the history which ends in them."""
        known = self._conversations.setdefault(caller.identity, _Conversation())
        self.saw_several |= len(self._conversations) > 1 or length < known.length
        if length <= known.length and not caller.is_one_agent:  # agents that look alike can also act alike
            known.cycle.clear()
        known.length = length
        known.cycle.add(actions)
        known.was_told &= known.cycle.rounds > 1

    def asked(self, caller: Caller, seat: str, length: int, read: Callable[[], Collection[Action]]) -> bool:
        """Whether a request is the one to carry the reminder. Its actions are `read` only once a loop is suspected.

        Listeners hear as a request comes, since the end of a turn may be the model's final answer.
        """
        known = self._conversations.get(caller.identity)
        if known is None or self._repeats < 2 or (length <= known.length and not caller.is_one_agent):
            return False
        rounds = known.cycle.rounds + 1
        is_due = rounds > 2 * self._repeats if known.was_told else rounds >= self._repeats
        if not is_due or not known.cycle.goes_on_with(actions := read()):
            return False
        if known.was_told:
            name = next(iter(actions)).name[:80]
            for listener in self.listeners:
                listener(f"{seat} called {name} {rounds} times with the same result, though told to stop.")
            return False
        known.was_told = True
        log.warning("%s keeps making the same call; told the model so", seat, extra={"fields": {"seat": seat}})
        return True

    def progressed(self) -> None:
        for known in self._conversations.values():
            known.cycle.clear()
