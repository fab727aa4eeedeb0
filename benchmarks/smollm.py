"""Hugging Face's SmolLM models as GGUF files, converted without PyTorch."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

from midthought.core.exchange.memory import digest
from tests.real.rig import installs

_Bits = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class Model:
    repository: str
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str
    bits: _Bits


SMOLLM2 = Model("HuggingFaceTB/SmolLM2-135M-Instruct", gguf.MODEL_ARCH.LLAMA, "smollm", _Bits.Q8_0)
"""No reasoning model, but it is quick, and it loops as large ones do."""
SMOLLM3 = Model("HuggingFaceTB/SmolLM3-3B", gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe", _Bits.Q4_0)
"""It thinks before it answers, and calls tools."""


def model_file(model: Model, template: str) -> Path:
    """Downloads and converts the model the first time."""
    folder = installs.cached(
        "smollm", (model.repository, digest(template)), lambda folder: _convert(model, template, folder)
    )
    return folder / "smollm.gguf"


def _convert(model: Model, template: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    source = Path(
        snapshot_download(model.repository, allow_patterns=["config.json", "tokenizer.json", "*.safetensors"])
    )
    config = json.loads((source / "config.json").read_text())
    folder.mkdir()
    writer = gguf.GGUFWriter(folder / "smollm.gguf", gguf.MODEL_ARCH_NAMES[model.architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_text(encoding="utf-8")), config)
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_chat_template(template)
    for shard in sorted(source.glob("*.safetensors")):
        _add_weights(writer, shard, config, model)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_name("smollm")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict, config: dict) -> None:
    added, kind = tokenizer["added_tokens"], gguf.TokenType
    kinds = {token["content"]: kind.CONTROL if token["special"] else kind.USER_DEFINED for token in added}
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, kind.NORMAL) for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, path: Path, config: dict, model: Model) -> None:
    names = gguf.get_tensor_name_map(model.architecture, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in _tensors(path):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates the two halves of a head, and llama.cpp rotates neighbouring pairs.
            tensor = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            bits = _Bits.Q8_0 if name == "token_embd.weight" else model.bits
            writer.add_tensor(name, gguf.quantize(tensor, bits), raw_dtype=bits)


def _tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The safetensors library cannot give bfloat16 to numpy. It is the upper half of a float32."""
    data = path.read_bytes()
    (header_size,) = struct.unpack_from("<Q", data)
    header, body = json.loads(data[8 : 8 + header_size]), memoryview(data)[8 + header_size :]
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16", f"{name} is {entry['dtype']}"
        halves = np.frombuffer(body[slice(*entry["data_offsets"])], np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
