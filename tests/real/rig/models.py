"""Scripted models for tests that speak HTTP themselves, with no harness."""

import itertools
from pathlib import Path

from tests.real.rig import gguf_model
from tests.real.rig.gguf_model import CLOSE, END, Script, thought_words

WINDOW = 8192


def caller(folder: Path, **script: object) -> Path:
    """It thinks, then calls `write`. The keywords are the fields of `Script`."""
    gguf_model.write_model(folder / "caller.gguf", Script(**{"window": WINDOW} | script))
    return folder / "caller.gguf"


def talker(folder: Path, thought_tokens: int, text_tokens: int) -> tuple[Path, str]:
    """Given tools, it thinks and then answers at length. Returns the model and its text."""
    prose = thought_words(thought_tokens + text_tokens)
    text = prose[thought_tokens:]
    tokens = [*[END] * gguf_model.THOUGHT_SCENE, *prose[:thought_tokens], CLOSE, *text]
    tokens += itertools.repeat(END, WINDOW - len(tokens))
    vocab = list(dict.fromkeys([*gguf_model.CONTROL, *gguf_model.TAGS, *map(chr, range(256)), *tokens]))
    tensors = gguf_model.weights(vocab, tokens, [], WINDOW)
    # The position has to drown out the voice that starts a call after a closed thought.
    tensors["position_embd.weight"][gguf_model.THOUGHT_SCENE :] *= gguf_model.ANSWER_VOICE / gguf_model.THOUGHT_VOICE
    gguf_model.write_gguf(folder / "talker.gguf", vocab, tensors)
    return folder / "talker.gguf", "".join(text)
