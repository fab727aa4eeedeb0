"""Seeded text that reads a little like a programmer thinking, never repeats, and means nothing."""

import random
import re
from functools import lru_cache

_TOKEN = re.compile(r" ?\S{1,6}|\s")
_WORDS = {
    "noun": "batch block bound branch buffer cache caller chunk clock column cursor digest driver entry event field "
    "filter flag frame graph handle header heap index key label layer lease ledger limit list loader lock loop map "
    "marker node offset packet page parser patch path pool prefix queue range reader record route row schema scope "
    "shard signal slice socket stack stream suffix table task thread timer token tree tuple value window worker",
    "adj": "absent active blank broken cached closed dirty early empty final first fresh frozen global hidden idle "
    "inner last lazy local merged nested newest odd open outer padded plain raw remote second shared sorted sparse "
    "stale static strict unused valid wide",
    "verb": "accept append apply build cancel check clamp clear copy count decode defer drain drop emit evict fetch "
    "fill flush fold group guard hide insert join keep load mark merge move order pack parse pin prune read reject "
    "rename reset return rotate save scan send shift skip sort split store swap test trim update visit walk wrap",
    "link": "and because but if once since so unless until when where while",
    "prep": "after against before behind beside for from inside near through under with",
    "modal": "can cannot could may might must should will",
}
_SHAPES = {
    "thing": ("the {noun}", "the {adj} {noun}", "each {adj} {noun}", "its {noun} {noun}", "`{verb}_{noun}`"),
    "act": ("{verb} {thing}", "{verb} {thing} {prep} {thing}"),
    "clause": ("{thing} {modal} {act}", "{thing} is {adj}", "we {act}", "I {modal} {act}"),
    "sentence": ("{clause}.", "{clause}, {link} {clause}.", "{modal} {thing} {act}?", "to {act}, {clause}."),
}
_CHOICES = {kind: tuple(words.split()) for kind, words in _WORDS.items()} | _SHAPES


def tokens(text: str) -> list[str]:
    """The scripted model's tokens. Any text splits the same way from any token boundary."""
    return _TOKEN.findall(text)


@lru_cache(maxsize=32)
def prose(size: int, seed: int = 0) -> str:
    """Exactly `size` tokens. A longer text with the same seed begins with the shorter."""
    rng = random.Random(seed)
    pieces: list[str] = []
    while len(pieces) < size:
        sentences = (_expand("sentence", rng) for _ in range(2 + int(rng.random() * 4)))
        pieces += tokens(" ".join(sentence[0].upper() + sentence[1:] for sentence in sentences) + "\n\n")
    return "".join(pieces[:size])


def _expand(kind: str, rng: random.Random) -> str:
    choice = _CHOICES[kind][int(rng.random() * len(_CHOICES[kind]))]
    return re.sub(r"{(\w+)}", lambda slot: _expand(slot[1], rng), choice) if "{" in choice else choice
