"""Finds out which server is there and what it can do, without generating a token.

No I/O: `detect` yields each request that it wants made, and is sent the answer.
"""

import re
from collections.abc import Generator, Sequence
from fnmatch import fnmatch

import msgspec

from midthought import jsonio
from midthought.markup.thoughts import MARKERS
from midthought.servers.known import UNKNOWN
from midthought.servers.profile import ServerProfile

PROBE_SECONDS = 3
UNAVAILABLE = 503
"""A server that is down or still loading. Its answers mean nothing, so a driver stops there."""
_MARKER = "midthought probe"


class Probe(msgspec.Struct, frozen=True):
    path: str
    body: bytes | None = None
    """None for a GET."""


class Answer(msgspec.Struct, frozen=True):
    status: int
    body: bytes = b""


Detection = Generator[Probe, Answer, ServerProfile]


def detect(host: str, model: str, profiles: Sequence[ServerProfile], chosen: ServerProfile | None = None) -> Detection:
    pages: dict[str, bytes] = {}
    profile = chosen or (yield from _identify(host, profiles, pages))
    if profile.window is None and (lookup := profile.window_from):
        page = yield from _get(lookup.path, pages)
        profile = msgspec.structs.replace(profile, window=_number(page, lookup.key, model))
    if profile.template_path:
        profile = yield from _try_template(profile, model)
    return profile


def _identify(host: str, profiles: Sequence[ServerProfile], pages: dict[str, bytes]) -> Detection:
    for profile in profiles:
        if any(fnmatch(host, pattern) for pattern in profile.hosts):
            return profile
    for profile in profiles:
        for sign in profile.signs:
            page = yield from _get(sign.path, pages)
            if page and re.search(sign.pattern, page.decode(errors="replace")):
                return profile
    return UNKNOWN


def _get(path: str, pages: dict[str, bytes]) -> Generator[Probe, Answer, bytes]:
    if path not in pages:
        answer = yield Probe(path)
        pages[path] = answer.body if answer.status == 200 else b""
    return pages[path]


def _try_template(profile: ServerProfile, model: str) -> Detection:
    """The server can resume only if the rendered prompt ends with the prefilled thought."""
    question = {"role": "user", "content": "Hello"}
    prompt = yield from _render(profile, {"model": model, "messages": [question]})
    if opener := next((marker for marker in MARKERS if prompt.rstrip().endswith(marker)), None):
        profile = msgspec.structs.replace(profile, opens_thought=True, thought_closer=MARKERS[opener])
    if prefill := profile.prefill.get("chat"):
        thought = {"role": "assistant", "content": "", prefill.thought_field: _MARKER}
        prompt = yield from _render(profile, {"model": model, "messages": [question, thought]} | prefill.request_fields)
        if not prompt.endswith(_MARKER):
            return msgspec.structs.replace(profile, prefill={})
    return profile


def _render(profile: ServerProfile, request: jsonio.Json) -> Generator[Probe, Answer, str]:
    answer = yield Probe(profile.template_path, jsonio.dumps(request))
    return str((jsonio.loads_object(answer.body) or {}).get("prompt", "")) if answer.status == 200 else ""


def _number(page: bytes, key: str, model: str) -> int | None:
    """The value of `key` in the entry for `model`, or anywhere if the page has only one."""
    document = jsonio.loads_object(page)
    named = [entry for entry in jsonio.objects(document) if any(_names(value, model) for value in entry.values())]
    for scope in (named, document):
        values = {entry[key] for entry in jsonio.objects(scope) if isinstance(entry.get(key), int) and entry[key] > 0}
        if len(values) == 1:
            return int(values.pop())
    return None


def _names(value: object, model: str) -> bool:
    return isinstance(value, str) and value.removesuffix(":latest") == model.removesuffix(":latest")
