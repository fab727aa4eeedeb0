"""SmolLM2-135M-Instruct as a GGUF file whose chat template opens a thought.

It is not a reasoning model, but it is a real one that runs on one core, and it loops as large ones do.
"""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np

from tests.real.rig import installs

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = """\
{%- for message in messages -%}
  {{- '<|im_start|>' ~ message.role ~ '\\n' -}}
  {%- if message.role == 'assistant' and message.reasoning_content -%}
    {{- '<think>\\n' ~ message.reasoning_content ~ '\\n</think>\\n\\n' -}}
  {%- endif -%}
  {{- (message.content or '') ~ '<|im_end|>\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n<think>\\n' -}}{%- endif -%}
"""


def model_file() -> Path:
    """Downloads and converts the model the first time."""
    return installs.cached("smollm", (REPOSITORY, TEMPLATE), _install) / "smollm.gguf"


def _install(directory: Path) -> None:
    from huggingface_hub import snapshot_download

    source = Path(snapshot_download(REPOSITORY, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))
    config = json.loads((source / "config.json").read_text())
    directory.mkdir()
    writer = gguf.GGUFWriter(directory / "smollm.gguf", "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_text()), config)
    _add_weights(writer, source / "model.safetensors", config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_name("smollm")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict, config: dict) -> None:
    vocab, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocab, key=vocab.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)


def _add_weights(writer: gguf.GGUFWriter, path: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size, kind = config["hidden_size"] // config["num_attention_heads"], gguf.GGMLQuantizationType.Q8_0
    for name, tensor in _tensors(path):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates the two halves of a head, and llama.cpp rotates neighbouring pairs.
            tensor = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)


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
