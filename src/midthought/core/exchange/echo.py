"""Some servers repeat a prefill before going on, and some ignore it and start again. The client sees neither."""

from midthought.base.text import shared_start
from midthought.core.exchange.progress import Progress
from midthought.core.policy.steps import Step
from midthought.core.wire.events import DELTA, TEXT, THOUGHT, Event, Kind, Phase

_DISTINCTIVE = 48
"""This many characters in common with the start of the prefill are no coincidence."""
_ENOUGH = 200


class EchoFilter:
    """Holds an attempt's first deltas for as long as they spell the prefill."""

    def __init__(self, kind: Kind, prefill: str, may_restart: bool) -> None:
        self.done = False
        self.restarted = False
        self._kind = kind
        self._prefill = prefill
        # Text that repeats its own opening may well go on with it.
        self._may_restart = may_restart and prefill.count(prefill[:_DISTINCTIVE]) == 1
        self._held: list[Event] = []
        self._matched = 0

    def filter(self, event: Event) -> list[Event]:
        if event.phase is DELTA and event.part and event.part.kind is self._kind:
            return self._compare(event) if event.text else []
        if event.phase is Phase.NOISE or not self._held:
            return [event]
        return self._diverge(event, self._matched)

    def _compare(self, event: Event) -> list[Event]:
        rest = self._prefill[self._matched :]
        # A whole body holds the prefill too, with its ends trimmed if nothing was added to it.
        if event.text.startswith(rest) or (len(rest) >= _DISTINCTIVE and event.text.strip() == rest.strip()):
            self.done = True
            if len(self._prefill) < _DISTINCTIVE // 4:
                return [*self._held, event]
            new = event.text[len(rest) :]
            return [Event(DELTA, b"", event.part, new)] if new else []
        if not self._may_restart or not rest.startswith(event.text):
            is_copy = (self._prefill[: self._matched] + event.text).startswith(self._prefill[:_DISTINCTIVE])
            return self._diverge(event, _DISTINCTIVE if is_copy else 0)
        self._held.append(event)
        self._matched += len(event.text)
        # An echo comes at once. Token by token, the model is thinking it all again.
        return self._diverge(event, self._matched) if self._matched > _ENOUGH and len(self._held) > 8 else []

    def _diverge(self, event: Event, matched: int) -> list[Event]:
        self.done, self.restarted = True, self._may_restart and matched >= _DISTINCTIVE
        return [] if self.restarted else [*self._held, event]


class SpaceFilter:
    """Drops the white space that a template took off the prefill, when the model writes it again."""

    restarted = False

    def __init__(self, space: str) -> None:
        self._space = space

    @property
    def done(self) -> bool:
        return not self._space

    def filter(self, event: Event) -> list[Event]:
        if event.phase is not DELTA or not event.text:
            return [event]
        same = len(shared_start(self._space, event.text))
        self._space = self._space[same:] if same == len(event.text) else ""
        if not same:
            return [event]
        return [Event(DELTA, b"", event.part, event.text[same:])] if event.text[same:] else []


def filters_for(step: Step, progress: Progress, trimmed: str) -> list[EchoFilter | SpaceFilter]:
    # After a rewind the model may fall into the loop again, which is no sign that the server ignored us.
    thought = (TEXT if progress.inline_closer else THOUGHT, progress.prefill(), step is not Step.REWIND)
    echoes = [EchoFilter(*each) for each in (thought, (TEXT, progress.text, True)) if each[1].strip()]
    return [*echoes, SpaceFilter(trimmed)]
