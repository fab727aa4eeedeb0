"""The two measures that people's own scripts use. They are shown for comparison and decide nothing."""

import msgspec

MIN_UNIQUE_8GRAMS = 0.6
"""Below this share, the classic test calls a text a loop."""
MIN_CHARS_PER_TOKEN = 1.5
"""Below this, the classic test calls a text a loop. Healthy Chinese scores about as low."""

_GRAM = 8
_LAST_WORDS = 3000


class ClassicMeasures(msgspec.Struct, frozen=True):
    unique_8grams: float | None
    """The share of unique word 8-grams in the last 3,000 words, from 0 to 1. None under eight words."""
    chars_per_token: float | None
    """None without a text or a token count."""


def classic_measures(text: str, tokens: int | None) -> ClassicMeasures:
    return ClassicMeasures(_unique_8grams(text), len(text) / tokens if text and tokens and tokens > 0 else None)


def _unique_8grams(text: str) -> float | None:
    words = text.rsplit(maxsplit=_LAST_WORDS)[-_LAST_WORDS:]
    grams = list(zip(*(words[shift:] for shift in range(_GRAM)), strict=False))
    return len(set(grams)) / len(grams) if grams else None
