"""Finds out which server is there and what it can do, without generating a token."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch

from msgspec.structs import replace

from midthought.base import jsonio
from midthought.core.markup.thoughts import MARKERS
from midthought.core.servers import rendering
from midthought.core.servers.known import UNKNOWN
from midthought.core.servers.prefilling import Start, prove
from midthought.core.servers.probes import NoAnswer, Probe, Probing
from midthought.core.servers.profile import Prefill, Renderer, ServerProfile, Sign
from midthought.core.servers.rendering import SAMPLE_THOUGHT, TAG, last_marker, render, sample_request

Detection = Probing[ServerProfile]


def detect(
    host: str,
    model: str,
    profiles: Sequence[ServerProfile],
    chosen: ServerProfile | None = None,
    known: ServerProfile | None = None,
) -> Detection:
    """Finds the server's profile. `known` is what the last detection found. It stands if this one is inconclusive."""
    pages: dict[str, bytes] = {}
    profile = chosen or (yield from _identify(host, model, profiles, pages))
    if known and profile is UNKNOWN:  # more likely a probe that failed than another server
        return known
    if profile.window is None and (lookup := profile.window_from):
        page = yield from _get(lookup.path, pages)
        profile = replace(profile, window=_number(page, lookup.key, model))
    if profile.cuts_prompt_if and (yield from _holds(profile.cuts_prompt_if, pages)):
        profile = replace(profile, prefill={w: replace(how, cuts_prompt=True) for w, how in profile.prefill.items()})
    renderer = profile.renderer
    if renderer and renderer.loads_model and profile.window is None:  # each prefill is still proved when it is needed
        return replace(profile, prefill={wire: replace(how, resume=False) for wire, how in profile.prefill.items()})
    try:
        return (yield from _try_template(profile, renderer, model, known)) if renderer else profile
    except NoAnswer:
        return known or replace(profile, prefill={})


def _identify(host: str, model: str, profiles: Sequence[ServerProfile], pages: dict[str, bytes]) -> Detection:
    for profile in profiles:
        if any(fnmatch(host, pattern) for pattern in profile.hosts):
            return profile
    for profile in profiles:
        for sign in profile.signs:
            if fnmatch(model, sign.model) and (yield from _holds(sign, pages)):
                return profile
    return UNKNOWN


def _holds(sign: Sign, pages: dict[str, bytes]) -> Probing[bool]:
    page = yield from _get(sign.path, pages)
    return bool(page and re.search(sign.pattern, page.decode(errors="replace")))


def _get(path: str, pages: dict[str, bytes]) -> Probing[bytes]:
    if path not in pages:
        answer = yield Probe(path)
        pages[path] = answer.body if answer.status == 200 else b""
    return pages[path]


def _try_template(profile: ServerProfile, renderer: Renderer, model: str, known: ServerProfile | None) -> Detection:
    """Learns the model's markers, and keeps only the steps that a sample request proves."""
    plain = yield from render(renderer, sample_request(model, thinks=False))
    thinking = plain and (yield from render(renderer, sample_request(model)))
    if not (plain and thinking):
        return replace(profile, prefill={})
    shown = yield from rendering.render_a_call(renderer, model)
    if spelling := rendering.spelling_in(shown, thinking.text):
        spelling = replace(spelling, opened_by_prompt=thinking.text.rstrip().endswith(spelling.opener))
    profile = replace(profile, spelling=spelling, call_opener=rendering.call_opener_in(shown))
    if opener := last_marker(plain.text):
        profile = replace(profile, opens_thought=True, thought_closer=MARKERS[opener])
    elif spelling and plain.text.rstrip().endswith(spelling.opener):
        profile = replace(profile, opens_thought=True, thought_closer=spelling.closer)
    if known and known.prefill and replace(known, prefill=profile.prefill) == profile:  # nothing has changed
        return known
    if renderer.gives_template:  # the server appends a prefill as it is, and its parser knows only a pair of tags
        return profile if spelling and len(TAG.findall(spelling.opening)) <= 1 else replace(profile, prefill={})
    chat = profile.prefill.get("chat")
    if chat is None:
        return profile
    proved = yield from _proved(profile, chat, model)
    # The other protocols cannot be rendered, but the server makes an assistant's Chat message of their prefill.
    in_message = (yield from _proved(profile, replace(chat, tail=False), model)) if chat.tail else proved
    prefill = {wire: _both(how, proved if wire == "chat" else in_message) for wire, how in profile.prefill.items()}
    return replace(profile, prefill={wire: how for wire, how in prefill.items() if how.resume or how.continues_text})


def _proved(profile: ServerProfile, how: Prefill, model: str) -> Probing[Prefill]:
    request = sample_request(model)
    close = yield from prove(profile, how, request, Start(SAMPLE_THOUGHT, ""))
    resume = yield from prove(profile, replace(how, close=close is not None), request, Start(SAMPLE_THOUGHT))
    text = close or (yield from prove(profile, how, request, Start("", SAMPLE_THOUGHT)))
    allows_calls = close is not None and close.allows_calls
    return Prefill(resume=bool(resume), close=bool(close), calls_after_close=allows_calls, text=bool(text))


def _both(how: Prefill, proved: Prefill) -> Prefill:
    steps = {"resume": how.resume and proved.resume, "close": how.close and proved.close}
    return replace(how, **steps, calls_after_close=proved.calls_after_close, text=how.close and proved.text)


def _number(page: bytes, key: str, model: str) -> int | None:
    """The value of `key` in the entry for `model`, or anywhere if the page has only one and names no model."""
    document = jsonio.loads_object(page)
    named = [entry for entry in jsonio.objects(document) if any(_names(value, model) for value in entry.values())]
    lists_others = any(key in entry and "name" in entry for entry in jsonio.objects(document))
    for scope in (named, None if lists_others else document):
        values = {entry[key] for entry in jsonio.objects(scope) if isinstance(entry.get(key), int) and entry[key] > 0}
        if len(values) == 1:
            return int(values.pop())
    return None


def _names(value: object, model: str) -> bool:
    return isinstance(value, str) and value.removesuffix(":latest") == model.removesuffix(":latest")
