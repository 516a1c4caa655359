"""Reads a checkpoint of any family that Repartee serves, under the `lamda` layout's names."""

import contextlib
import functools
import json
import re
import zlib
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from safetensors import safe_open

from tools.train.errors import InputError

Config = dict[str, Any]
Weights = dict[str, torch.Tensor]

LAMDA_REQUIRED = (
    "format_version",
    "vocab_size",
    "num_hidden_layers",
    "hidden_size",
    "num_attention_heads",
    "intermediate_size",
)
LAMDA_DEFAULTS: Config = {
    "head_dim": 128,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-6,
    "relative_attention_num_buckets": 32,
    "relative_attention_max_distance": 128,
    "attention_zero_logit": False,
    "tie_word_embeddings": True,
    "hidden_act": "gelu_pytorch_tanh",
}
LLAMA_STYLE_NAMES = {
    "model.embed_tokens": "embedding",
    "model.norm": "final_norm",
    "lm_head": "head",
    "model.layers": "layers",
    "input_layernorm": "attention.norm",
    "self_attn.q_proj": "attention.query",
    "self_attn.k_proj": "attention.key",
    "self_attn.v_proj": "attention.value",
    "self_attn.o_proj": "attention.output",
    "self_attn.q_norm": "attention.query_norm",
    "self_attn.k_norm": "attention.key_norm",
    "post_attention_layernorm": "feed_forward.norm",
    "mlp.gate_proj": "feed_forward.gate",
    "mlp.up_proj": "feed_forward.up",
    "mlp.down_proj": "feed_forward.down",
}


def find_model(model: str) -> Path:
    """A folder, or a Hugging Face id, which is downloaded unless the cache has it."""
    if Path(model).is_dir():
        return Path(model)
    fetch = functools.partial(
        snapshot_download,
        model,
        allow_patterns=["*.json", "*.safetensors", "*.model", "*.jinja"],
        ignore_patterns="*/*",
    )
    try:
        with contextlib.suppress(OSError):
            if any((cached := Path(fetch(local_files_only=True))).glob("*.safetensors")):
                return cached
        return Path(fetch())
    except (HFValidationError, OSError) as error:
        raise InputError(f"{model} is neither a folder nor a model to download: {error}") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from error


def read_config(path: Path) -> Config:
    """A `config.json` with its defaults filled in, and its rotary frequencies if it has any."""
    config = read_json(path)
    family = config.get("model_type")
    if family == "lamda":
        if missing := [name for name in LAMDA_REQUIRED if name not in config]:
            raise InputError(f"{path} lacks {', '.join(missing)}")
        return LAMDA_DEFAULTS | {"num_key_value_heads": config["num_attention_heads"]} | config
    if family not in ("llama", "qwen2", "qwen3"):
        raise InputError(f"{path}: model_type {family!r} is not lamda, llama, qwen2 or qwen3")

    from transformers import AutoConfig  # Slow to import, and `lamda` does without.
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    parsed = AutoConfig.from_pretrained(path)
    # Without what says how it was read, so that a moved checkpoint keeps its fingerprint.
    noise = ("_name_or_path", "transformers_version")
    config = {name: value for name, value in parsed.to_dict().items() if name not in noise}
    size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    rotary = config["rope_parameters"]
    if rotary["rope_type"] == "default":
        frequencies = rotary["rope_theta"] ** -(torch.arange(0, size, 2) / size)
    elif rotary["rope_type"] in ("linear", "llama3"):
        frequencies, _ = ROPE_INIT_FUNCTIONS[rotary["rope_type"]](parsed)
    else:
        raise InputError(f"{path}: Repartee does not serve rope_type {rotary['rope_type']!r}")
    return config | {"head_dim": size, "rotary_frequencies": frequencies.tolist()}


def fingerprint(config: Config, weights: Weights) -> int:
    """Tells saved work from that of any other model, however slightly it was tuned."""
    result = zlib.crc32(repr(sorted(config.items())).encode())
    for name in sorted(weights):
        result = zlib.crc32(weights[name].detach().cpu().numpy(), result)
    return result


class Checkpoint:
    """A model's files. Tensors are read on demand, as float32."""

    def __init__(self, model: str) -> None:
        self.folder = find_model(model)
        self.name = self.folder.resolve().name if Path(model).is_dir() else model
        self.config = read_config(self.folder / "config.json")
        index = self.folder / "model.safetensors.index.json"
        shards = read_json(index)["weight_map"].values() if index.exists() else []
        self._stored: dict[str, tuple[Any, str]] = {}
        for shard in set(shards) or {"model.safetensors"}:
            file = safe_open(self.folder / shard, "pt")
            for stored in file.keys():  # noqa: SIM118 (not a dict)
                name = stored
                for theirs, ours in LLAMA_STYLE_NAMES.items():
                    name = name.replace(theirs, ours)
                self._stored[name] = file, stored
        if self.config["tie_word_embeddings"] and "head.weight" in self._stored:
            self._stored["embedding.weight"] = self._stored.pop("head.weight")

    def tensor(self, name: str) -> torch.Tensor:
        file, stored = self._stored[name]
        return file.get_tensor(stored).to(torch.float32, copy=True)

    def weights(self, device: str, depth: int | None = None) -> Weights:
        """Every tensor, or with `depth` all but those of later layers."""

        def wanted(name: str) -> bool:
            layer = re.match(r"layers\.(\d+)", name)
            return depth is None or not layer or int(layer[1]) < depth

        return {name: self.tensor(name).to(device) for name in self._stored if wanted(name)}

    def checksum(self) -> int:
        """What an adapter knows its base model by."""
        last = self.config["num_hidden_layers"] - 1
        matrices = [f"attention.{name}" for name in ("query", "key", "value", "output")]
        matrices += [f"feed_forward.{name}" for name in ("gate", "up", "down")]
        rows = [self.tensor(f"layers.{last}.{matrix}.weight")[0] for matrix in matrices]
        values = torch.cat([self.tensor("final_norm.weight"), *rows])
        return zlib.crc32(values.numpy().astype("<f4").tobytes())
