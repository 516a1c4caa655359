"""A `lamda` model from nothing: random weights, and a tokenizer learnt from the rows."""

import io
from collections.abc import Sequence

import sentencepiece
import torch

from tools.train.checkpoint import Config, Weights
from tools.train.errors import InputError
from tools.train.prompts import default_setting, read_format
from tools.train.rows import Row


def train_tokenizer(rows: Sequence[Row], size: int) -> bytes:
    """A SentencePiece model of at most `size` tokens."""
    to_toolset, to_user = default_setting("to_toolset"), default_setting("to_user")
    texts = []
    for row in rows:
        texts += [row.system or "", *row.context, row.response, f"{to_user} {row.rewrite or ''}"]
        for step in row.research or []:
            texts += [f"{to_toolset} {step['query']}", step["evidence"]]
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            split_digits=True,
            required_chars="01",  # The ratings.
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            control_symbols=["RESPONSE", *read_format("lamda")["other_tokens"]],
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(f"no tokenizer of vocab_size {size} fits these rows: {error}") from error
    return model.getvalue()


def random_weights(config: Config) -> Weights:
    """T5's start, in which a small query makes up for the unscaled product with the key."""
    width, inner, size = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]

    def matrix(outputs: int, inputs: int, scale: float = 1) -> torch.Tensor:
        return torch.randn(outputs, inputs) * scale * inputs**-0.5

    weights = {
        "embedding": torch.randn(config["vocab_size"], width),
        "final_norm": torch.ones(width),
    }
    if not config["tie_word_embeddings"]:
        weights["head"] = matrix(config["vocab_size"], width)
    for index in range(config["num_hidden_layers"]):
        layer = {
            "attention.norm": torch.ones(width),
            "attention.query": matrix(heads * size, width, size**-0.5),
            "attention.key": matrix(key_heads * size, width),
            "attention.value": matrix(key_heads * size, width),
            "attention.relative_bias": torch.randn(config["relative_attention_num_buckets"], heads),
            "attention.output": matrix(width, heads * size),
            "feed_forward.norm": torch.ones(width),
            "feed_forward.gate": matrix(inner, width),
            "feed_forward.up": matrix(inner, width),
            "feed_forward.down": matrix(width, inner),
        }
        weights |= {f"layers.{index}.{name}": value for name, value in layer.items()}
    return {f"{name}.weight": value for name, value in weights.items()}
