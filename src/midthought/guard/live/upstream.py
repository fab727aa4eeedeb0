"""One upstream: its address, the profile found for each of its models, and what has been learnt of them."""

import threading
import time

import msgspec
from cachetools import LRUCache

from midthought.core.exchange.memory import Memory
from midthought.core.servers.detect import Detection, detect
from midthought.core.servers.known import UNKNOWN
from midthought.core.servers.profile import ServerProfile, WireName
from midthought.settings import Settings

_FRESH_SECONDS = 60
"""A server may be restarted with another model or window, or may have been too busy to answer a probe."""
_MOST_MODELS = 256


class Upstream:
    def __init__(self, settings: Settings, route: str = "") -> None:
        """`route` is the name under which it is served. The one at the root has none."""
        self.route = route
        self.address = settings.address()
        self.name = str(self.address)
        self._settings = settings
        self._profiles = settings.profiles()
        self._detected: LRUCache[str, tuple[ServerProfile, float]] = LRUCache(_MOST_MODELS)
        self._memories: LRUCache[str, dict[WireName, Memory]] = LRUCache(_MOST_MODELS)
        self._lock = threading.Lock()
        self._created = time.monotonic()

    def memory(self, model: str, wire: WireName) -> Memory:
        with self._lock:
            by_wire = self._memories.setdefault(model, {})
            return by_wire.get(wire) or by_wire.setdefault(wire, Memory())

    def known_profile(self, model: str) -> tuple[ServerProfile | None, bool]:
        """The last profile found for this model, and whether it is still fresh."""
        with self._lock:
            profile, expires = self._detected.get(model, (None, 0))
        return profile, time.monotonic() < expires

    def detection(self, model: str) -> Detection:
        chosen = self._settings.for_model(model).chosen_profile()
        known = self.known_profile(model)[0]
        profile = self._with_window((yield from detect(self.address.host, model, self._profiles, chosen, known)), model)
        # A server that stays unknown is asked less and less often.
        lasts = max(_FRESH_SECONDS, time.monotonic() - self._created if profile.name == UNKNOWN.name else 0)
        with self._lock:
            if known not in (None, profile):  # the server has changed
                self._memories.pop(model, None)
            self._detected[model] = (profile, time.monotonic() + lasts)
        return profile

    def undetected(self, model: str) -> ServerProfile:
        """The profile for a turn that cannot wait until the server answers its probes."""
        profile = self.known_profile(model)[0] or self._settings.for_model(model).chosen_profile() or UNKNOWN
        return self._with_window(profile, model)

    def _with_window(self, profile: ServerProfile, model: str) -> ServerProfile:
        return msgspec.structs.replace(profile, window=self._settings.for_model(model).window or profile.window)
