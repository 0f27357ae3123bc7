"""Converts a dense Granite model, 3.3 or 4.0, from safetensors to an 8-bit GGUF.

conda-forge's llama.cpp ships no converter.
usage: to_gguf.py MODEL_FOLDER OUT.gguf
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Config = dict[str, Any]
Tensor = NDArray[np.float32]

# By model type, what llama.cpp calls its way of splitting text.
PRE_TOKENIZERS = {"granitemoehybrid": "dbrx", "granite": "refact"}


def describe_model(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_name("granite")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_residual_scale(config["residual_multiplier"])


def describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Config) -> None:
    size = config["vocab_size"]
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    texts, kinds = [""] * size, [gguf.TokenType.NORMAL] * size
    for text, index in tokenizer["model"]["vocab"].items():
        texts[index] = text
    for added in tokenizer["added_tokens"]:
        texts[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(texts)
    writer.add_token_types([int(kind) for kind in kinds])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}; only BF16 can be converted")
            start, end = entry["data_offsets"]
            file.seek(8 + header_size + start)
            halves = np.frombuffer(file.read(end - start), dtype="<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def as_llama(name: str, tensor: Tensor, config: Config) -> dict[str, Tensor]:
    """The tensor under the names, and in the layout, that llama.cpp expects."""
    if "shared_mlp.input_linear" in name:
        gate, up = np.split(tensor, 2)
        return {
            name.replace("shared_mlp.input_linear", "mlp.gate_proj"): gate,
            name.replace("shared_mlp.input_linear", "mlp.up_proj"): up,
        }
    for projection, heads in [("q_proj", "num_attention_heads"), ("k_proj", "num_key_value_heads")]:
        if projection in name:
            # Transformers keeps each head's rotary pairs in two halves; llama.cpp interleaves them.
            halves = tensor.reshape(config[heads], 2, -1, config["hidden_size"])
            return {name: halves.swapaxes(1, 2).reshape(tensor.shape)}
    return {name.replace("shared_mlp.output_linear", "mlp.down_proj"): tensor}


def convert(folder: Path, out: Path) -> None:
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if config["model_type"] not in PRE_TOKENIZERS or set(config.get("layer_types", [])) - {"attention"}:
        sys.exit("only a Granite model made of attention layers can be converted")
    writer = gguf.GGUFWriter(out, "granite")
    describe_model(writer, config)
    describe_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    parts = sorted(folder.glob("model*.safetensors"))
    for source_name, source in (tensor for part in parts for tensor in read_tensors(part)):
        for llama_name, tensor in as_llama(source_name, source, config).items():
            name = names.get_name(llama_name, try_suffixes=(".weight",))
            if name is None:
                sys.exit(f"llama.cpp has no place for {source_name}")
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor)
            else:
                writer.add_tensor(name, gguf.quants.quantize(tensor, eight_bit), raw_dtype=eight_bit)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
