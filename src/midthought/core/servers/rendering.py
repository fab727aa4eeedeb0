"""The prompt that a server makes of a Chat request, and what that shows of how its model spells a thought."""

import json
import re
from datetime import datetime

import msgspec
lazy from jinja2.sandbox import ImmutableSandboxedEnvironment

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.markup.calls import ENVELOPES
from midthought.core.markup.thoughts import MARKERS
from midthought.core.servers.probes import Probing, fetch
from midthought.core.servers.profile import Renderer, Spelling

SAMPLE_THOUGHT = "A midthought probe"
_QUESTION = "Hello"
_TOOL = {"name": "note", "description": "Keep a note.", "parameters": {"type": "object", "properties": {}}}
_CALL = {"id": "call00001", "type": "function", "function": {"name": "note", "arguments": "{}"}}
_ONLY_FOR_GENERATING = ("stream", "stream_options")
_LONGEST_MARKUP = 200
TAG = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_ ]{2,40}\]")


class Prompt(msgspec.Struct, frozen=True):
    text: str
    tokens: list[int] = []
    """Empty if the server shows only the text."""


def sample_request(model: str, thinks: bool = True) -> Json:
    """`thinks` turns on the thought of a model that has none by default."""
    request: Json = {"model": model, "messages": [{"role": "user", "content": _QUESTION}]}
    request["tools"] = [{"type": "function", "function": _TOOL}]
    return request | ({"chat_template_kwargs": {"enable_thinking": True, "thinking": True}} if thinks else {})


def render(renderer: Renderer, request: Json) -> Probing[Prompt | None]:
    if renderer.gives_template:
        template = (yield from fetch(renderer.path)).get(renderer.key)
        return _render_here(template, request) if isinstance(template, str) else None
    asked = {name: value for name, value in request.items() if name not in _ONLY_FOR_GENERATING}
    page, tokens = (yield from fetch(renderer.path, asked | renderer.fields)), []
    if renderer.detokenize_path:
        if not isinstance(page.get("tokens"), list):
            return None
        most = request.get("truncate_prompt_tokens")  # only generating applies that field
        tokens = page["tokens"][: most if isinstance(most, int) and most > 0 else None]
        asked = {"model": request.get("model"), "tokens": tokens, "skip_special_tokens": False}
        page = yield from fetch(renderer.detokenize_path, asked)
    text = next((entry[renderer.key] for entry in jsonio.objects(page) if renderer.key in entry), None)
    return Prompt(text, tokens) if isinstance(text, str) else None


def render_a_call(renderer: Renderer, model: str) -> Probing[str]:
    """A turn with a thought and a call, which is the one that most templates keep a thought for."""
    thought = dict.fromkeys(("reasoning_content", "reasoning"), SAMPLE_THOUGHT)
    request = sample_request(model)
    request["messages"] += [
        {"role": "assistant", "content": "", "tool_calls": [_CALL]} | thought,
        {"role": "tool", "tool_call_id": _CALL["id"], "content": "Kept."},
    ]
    return shown.text if (shown := (yield from render(renderer, request))) else ""


def call_opener_in(shown: str) -> str:
    """The tag with which the model opens a call, if it is one that we know."""
    tags = TAG.findall(shown.rpartition(_QUESTION)[2])
    return next((tag for tag in tags if tag in ENVELOPES), "")


def spelling_in(shown: str, prompt: str) -> Spelling | None:
    """None if that turn shows no marker. `prompt` is that of the sample request."""
    before, _, after = shown.partition(SAMPLE_THOUGHT)
    opener = last_marker(before) or next(iter(TAG.findall(before.removeprefix(prompt))[-1:]), "")
    if opener and (closer := TAG.match(after.lstrip())):
        start = before.rindex(opener)
        space = before[len(prompt) : start] if before.startswith(prompt) else ""
        rest = after.partition(closer[0])[2]
        closing = after[: len(after) - len(rest.lstrip())]
        return Spelling((space if space.isspace() else "") + before[start:], closing, packed(after[:_LONGEST_MARKUP]))
    known = (pair for pair in MARKERS.items() if prompt.rstrip().endswith(pair[0]) or _shows(shown, *pair))
    return next((Spelling(*pair) for pair in known), None)


def last_marker(text: str) -> str:
    """The known opening marker in which the text ends, if there is one."""
    return next((marker for marker in MARKERS if text.rstrip().endswith(marker)), "")


def packed(text: str) -> str:
    return "".join(text.split())


def _shows(text: str, opener: str, closer: str) -> bool:
    """A closing marker is evidence by itself only if it names its opening one. `<|end|>` ends anything."""
    return opener in text or (closer in text and closer.replace("/", "") == opener)


def _render_here(template: str, request: Json) -> Prompt | None:
    """As Transformers does it, for a server that shows only its template."""

    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    jinja.filters["tojson"] = json.dumps
    messages = json.loads(json.dumps(request["messages"]).replace('"{}"', "{}"))  # arguments are objects there
    variables = {"messages": messages, "tools": request["tools"], "strftime_now": datetime.now().strftime}
    variables |= {"add_generation_prompt": True, "bos_token": "", "eos_token": ""}
    try:
        return Prompt(jinja.from_string(template).render(variables | request.get("chat_template_kwargs", {})))
    except Exception:  # a template can raise anything
        return None
