"""The markers between which each family thinks, and the notices that stand in for a cut reply's text."""

import re

MARKERS = {
    "<think>": "</think>",  # DeepSeek, Qwen, GLM, Kimi and most others
    "<thinking>": "</thinking>",  # Claude, when a prompt asks for it
    "<thought>": "</thought>",  # Gemini's summaries, EXAONE
    "<reasoning>": "</reasoning>",  # gpt-oss on Bedrock
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",  # MiniMax
    "<longcat_think>": "</longcat_think>",
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi VL
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|>",  # Harmony
    "<|think|>": "<|end|>",  # Solar
}
"""Each opening marker, with the one that closes it."""
HEADERS = ("<|start|>assistant", "<|channel|>final<|message|>", "<|begin|>assistant", "<|content|>", "<|return|>")
"""These stand around a thought or an answer, and are part of neither."""
PROMPTED = ("<thinking>", "<thought>", "<reasoning>")
"""These are also ordinary tags, in which a prompt may ask for the answer itself."""
CLOSERS = tuple(dict.fromkeys(MARKERS.values()))
NOTICE_STARTS = ("[truncated", "[response truncated", "[output truncated", "[reasoning truncated")

_NOTICE = re.compile(
    r"\s*[\[(](?=[^\])\n]*(?:truncat|cut off|incomplete|exhaust|reached|exceed))"
    r"(?=[^\])\n]*(?:token|reasoning|thinking|response|output))[^\])\n]{0,200}[\])]",
    re.IGNORECASE,
)
_DEBRIS = re.compile(
    r"(?:\s|[\u200b\ufeff]|<[|\uff5c][^<>\s]{1,40}>|<(?:end_of_turn|eos)>|</(?:s|tool_calls?|function|parameter|invoke)>)+"
)
_LONGEST_NOTICE = 600
"""A server may add the end of the thought to it."""


def is_notice(text: str, thought: str) -> bool:
    """Whether the text is a server's remark that the reply was cut, such as `[truncated: raise max_tokens]`."""
    found = _NOTICE.match(text) if len(text) <= _LONGEST_NOTICE else None
    if found is None or not (thought or "token" in found[0]):
        return False
    rest = text[found.end() :]
    return not rest.strip() or (rest.startswith("\n") and ("token" in found[0] or rest.strip()[-20:] in thought))


def is_debris(text: str) -> bool:
    """Whether the text is only special tokens, or the end of a call's envelope."""
    return len(text) <= _LONGEST_NOTICE and _DEBRIS.fullmatch(text) is not None
