"""Finds a tool call that came out as text. It is only ever found: nothing here parses, repairs or runs one."""

import re
from collections.abc import Collection
from itertools import islice

from midthought.core.markup.quoting import in_code, is_subject

_BAR = "\uff5c"
ENVELOPES = (
    "<tool_call>",  # Hermes, Qwen, GLM, SmolLM
    "<tool_call id=",
    "<tool_call name=",
    "<tool_calls>",  # Hunyuan, MiniMax M1
    "<TOOLCALL>",  # Nemotron
    "<tool_use>",
    "<function=",  # Qwen Coder, Llama
    "<function name=",
    "<function_call>",
    "<function_calls>",  # Claude, OLMo
    "<invoke name=",
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "<longcat_tool_call>",
    "[TOOL_CALLS]",  # Mistral
    "[TOOL_REQUEST]",  # LM Studio's own format
    "<|python_tag|>",  # Llama
    "<|tool_call>",  # Gemma
    "<start_function_call>",
    "<|tool_call|>",  # Granite, Phi
    "<|tool_calls|>",  # Solar
    "<|tool_call_start|>",  # LFM
    "<|tool_calls_section_begin|>",  # Kimi
    "<|tool_call_begin|>",
    "<|START_ACTION|>",  # Cohere
    "<|tools_prefix|>",  # Apertus
    "<|action_start|>",  # InternLM
    f"<{_BAR}tool▁calls▁begin{_BAR}>",  # DeepSeek
    f"<{_BAR}tool▁call▁begin{_BAR}>",
    f"<{_BAR}DSML{_BAR}",
    f"<{_BAR}{_BAR}DSML{_BAR}{_BAR}",
    "<|DSML|",
    "<|channel|>commentary to=",  # Harmony
    "<|channel|>analysis to=",
    "to=functions.",
)
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "params", "tool_input", "action_input")

_ENVELOPE = re.compile("|".join(map(re.escape, ENVELOPES)))
_NAMED = re.compile(rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*:\s*["'](?:functions\.)?([\w.-]{{1,128}})["']""")
_ARGUMENTS = re.compile(rf"""["'](?:{"|".join(_ARGUMENT_KEYS)})["']\s*:""")
_DEFINITION = re.compile(r'"parameters":\s*\{\s*"(?:type|properties|required|\$schema|additionalProperties)"')
_JSON_START = re.compile(r"(?:^[ \t]*|(?<=: ))(?:<tools>\s*)?(?:\[\s*)?\{", re.MULTILINE)
_BY_NAME = re.compile(
    r"""\s*(?:```tool_code\s+(?:print\()?(?:default_api\.)?([\w-]+)\(|\[?([\w-]+)\(\w+=|(?:call:|functions\.)([\w-]+)[:{]|<([\w-]+)>\s*<)"""
)
"""A text that is nothing but a call, in a form that only its tool's name gives away."""
_OPENS_OBJECT = re.compile(r"""\s*(?:\[\s*)?\{\s*["']""")
_OPENING_FENCE = re.compile(r"\s*```[\w-]*[ \t]*\n\s*")
_PROSE = re.compile(r"[^\W\d_]{2,}[,.]? [^\W\d_]{2,}")
_REACH = 200
"""How far after the start of a call its tool is named."""
_MOST_TRIED = 64


def leaked_call(text: str, tools: Collection[str] | None, lenient: bool = True) -> int | None:
    """Where in an answer a call begins. `tools` are those on offer, or None if that is not recorded.

    A `lenient` search takes a call in a code block for a quotation, unless the answer is nothing else.
    """
    named = _BY_NAME.match(text)
    if named and tools and named[named.lastindex or 0] in tools and not _ends_in_prose(text):
        return 0
    starts = [_envelope(text, tools, lenient), _bare_json(text, tools, lenient)]
    return min((start for start in starts if start is not None), default=None)


def is_bare_arguments(text: str, parameters: Collection[str]) -> bool:
    """Whether the whole text is data with these keys: a tool's arguments, with no word of the tool."""
    start = found.end() if (found := _OPENING_FENCE.match(text)) else 0
    if not _OPENS_OBJECT.match(text, start) or _ends_in_prose(text) or (start and not _is_whole_answer(text, start)):
        return False
    return all(re.search(rf"""["']{re.escape(name)}["']\s*:""", text) for name in parameters)


def holds_call(thought: str, tools: Collection[str]) -> bool:
    """Whether a thought has a call written out in it, be it only a draft."""
    return bool(_ENVELOPE.search(thought)) or any(found[1] in tools for found in _NAMED.finditer(thought))


def call_starts(tools: Collection[str]) -> list[str]:
    """How a text that is nothing but a call begins, with its white space left out."""
    return [*(each.replace(" ", "") for each in ENVELOPES), *(f'{{"name":"{tool}"' for tool in tools)]


def _envelope(text: str, tools: Collection[str] | None, lenient: bool) -> int | None:
    goes_on_in_prose = _ends_in_prose(text)
    for found in islice(_ENVELOPE.finditer(text), _MOST_TRIED):
        start, rest = found.start(), text[found.end() : found.end() + _REACH]
        if lenient and in_code(text, start) and not _is_whole_answer(text, start):
            continue
        before = text[text.rfind("\n", 0, start) + 1 : start].strip()
        first_words = re.findall(r"[\w-]+", rest)
        has_body = bool(re.match(r"\s*(?:[<{\[]|[\w:.-]+\s*[<>{\[\"(])", rest)) or not found[0].endswith((">", "]"))
        names_tool = tools is not None and any(word in tools for word in first_words)
        if not has_body and (before or is_subject(rest) or (rest.strip() and not names_tool)):
            continue
        is_introduced = bool(before) or text[:start].rstrip().endswith(":")
        is_example = goes_on_in_prose and ((lenient and is_introduced) or not (names_tool or tools is None))
        in_sentence = before and not before.endswith((".", ":", "!", ">", "。"))
        if not is_example and not (in_sentence and (goes_on_in_prose or not names_tool)):
            return start
    return None


def _bare_json(text: str, tools: Collection[str] | None, lenient: bool) -> int | None:
    for found in islice(_JSON_START.finditer(text), _MOST_TRIED):
        start, head = found.start(), text[found.start() : found.end() + _REACH]
        is_first = not text[:start].strip()
        named = _NAMED.search(head) or _NAMED.search(text[-_REACH:] if is_first else "")
        if not named or _DEFINITION.search(text, start) or (tools is not None and named[1] not in tools):
            continue
        # With the tool known, a text that opens by naming it needs no key for its arguments.
        opens_with_name = (
            is_first and tools is not None and named.start() < found.end() + 8 and '"description"' not in head
        )
        if not (_ARGUMENTS.search(head) or opens_with_name):
            continue
        if not lenient or is_first:
            return start
        ends_with_it = not in_code(text, start) and not _ends_in_prose(text)
        if tools is not None and (ends_with_it or _is_whole_answer(text, start)):
            return start
    return None


def _is_whole_answer(text: str, start: int) -> bool:
    """The answer is one code block, and it opens at `start`."""
    return _OPENING_FENCE.fullmatch(text[:start]) is not None and not text[start:].partition("\n```")[2].strip()


def _ends_in_prose(text: str) -> bool:
    end = text.rstrip()[-_REACH:]
    return end.endswith((".", "?", "!", "。")) and _PROSE.search(re.split(r"[>}\]]", end)[-1]) is not None
