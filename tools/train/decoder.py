"""The server's transformer in PyTorch, for every family. Rows are packed, with no padding."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from tools.train.checkpoint import Config, Weights

# Adds to the result of one of a layer's matrices: (layer, matrix, input, result) -> new result.
Update = Callable[[int, str, Tensor, Tensor], Tensor]


@dataclass
class Block:
    """`B` runs of `Q` consecutive rows. A run reads its own keys and `P` earlier ones."""

    sees_own: Tensor  # [B, Q, Q], bool
    sees_past: Tensor | None = None  # [B, Q, P], bool
    past_positions: Tensor | None = None  # [B, P]
    past: Callable[[int], Tensor] | None = None  # layer -> [2, B, key heads, P, head size]


class Decoder:
    def __init__(self, config: Config, weights: Weights) -> None:
        self.config = config
        self.weights = weights
        self.device = weights["embedding.weight"].device
        self.is_lamda = config["model_type"] == "lamda"

    def embed(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.weights["embedding.weight"])

    def normalise(self, x: Tensor, name: str = "") -> Tensor:
        x = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.config["rms_norm_eps"])
        return x * self.weights[f"{name}.weight"] if name else x

    def logits(self, x: Tensor) -> Tensor:
        x = self.normalise(x, "final_norm")
        if not self.config["tie_word_embeddings"]:
            return self._product(x, "head")
        return self._product(x * x.shape[-1] ** -0.5 if self.is_lamda else x, "embedding")

    def read(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        """The last layer's residuals of whole sequences, one after another. Sort them for speed."""
        tokens = torch.tensor([token for each in sequences for token in each], device=self.device)
        places = [torch.arange(len(each), device=self.device) for each in sequences]
        blocks = []
        for _, group in itertools.groupby(places, len):
            first, *others = group
            blocks.append(Block((first[:, None] >= first).expand(1 + len(others), -1, -1)))
        layers = self.config["num_hidden_layers"]
        return self.run(self.embed(tokens), torch.cat(places), blocks, layers)

    def run(
        self,
        x: Tensor,
        positions: Tensor,
        blocks: Sequence[Block],
        depth: int,
        update: Update = lambda layer, matrix, x, result: result,
        keys: list[Tensor] | None = None,
    ) -> Tensor:
        """Takes the rows `x`, [rows, width], through `depth` layers. `blocks` divide the rows.

        With `keys`, it appends each layer's [rows, 2, key heads, head size] to that list, and
        stops as soon as it has the last.
        """
        sizes = [block.sees_own.shape[0] * block.sees_own.shape[1] for block in blocks]
        rotate = self._rotation(positions)
        for layer in range(depth):
            at = f"layers.{layer}.attention"
            normal = self.normalise(x, f"{at}.norm")
            query = update(layer, "query", normal, self._product(normal, f"{at}.query"))
            query = rotate(self._heads(query, f"{at}.query_norm"))
            key = rotate(self._heads(self._product(normal, f"{at}.key"), f"{at}.key_norm"))
            own = torch.stack([key, self._heads(self._product(normal, f"{at}.value"))], 1)
            if keys is not None:
                keys.append(own)
                if layer == depth - 1:
                    break
            parts = zip(
                blocks, query.split(sizes), own.split(sizes), positions.split(sizes), strict=True
            )
            mixed = torch.cat([self._attend(layer, *part) for part in parts])
            x = x + update(layer, "attention_output", mixed, self._product(mixed, f"{at}.output"))

            at = f"layers.{layer}.feed_forward"
            normal = self.normalise(x, f"{at}.norm")
            hidden = self._activate(self._product(normal, f"{at}.gate"))
            hidden = hidden * self._product(normal, f"{at}.up")
            x = x + update(layer, "down", hidden, self._product(hidden, f"{at}.down"))
        return x

    def _product(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(
            x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        )

    def _activate(self, x: Tensor) -> Tensor:
        if self.config["hidden_act"] in ("silu", "swish"):
            return functional.silu(x)
        return functional.gelu(x, approximate="tanh")

    def _heads(self, x: Tensor, norm: str = "") -> Tensor:
        x = x.unflatten(-1, (-1, self.config["head_dim"]))
        return self.normalise(x, norm) if f"{norm}.weight" in self.weights else x

    def _rotation(self, positions: Tensor) -> Callable[[Tensor], Tensor]:
        if self.is_lamda:
            return lambda x: x
        frequencies = torch.tensor(self.config["rotary_frequencies"], device=self.device)
        angles = positions[:, None, None] * frequencies
        cosine = torch.cat([angles.cos(), angles.cos()], -1)
        sine = torch.cat([-angles.sin(), angles.sin()], -1)
        return lambda x: x * cosine + x.roll(len(frequencies), -1) * sine

    def _relative_bias(self, layer: int, distances: Tensor) -> Tensor:
        """T5's, from [B, Q, K] to [B, heads, Q, K]."""
        buckets = self.config["relative_attention_num_buckets"]
        exact = buckets // 2
        span = math.log(self.config["relative_attention_max_distance"] / exact)
        far = (distances.clamp(min=exact) / exact).log() / span * (buckets - exact)
        bucket = torch.where(distances < exact, distances, exact + far.long()).clamp(0, buckets - 1)
        table = self.weights[f"layers.{layer}.attention.relative_bias.weight"]
        return functional.embedding(bucket, table).permute(0, 3, 1, 2)

    def _attend(
        self, layer: int, block: Block, query: Tensor, own: Tensor, positions: Tensor
    ) -> Tensor:
        runs, rows, _ = block.sees_own.shape
        key_heads, size = own.shape[-2:]
        # The query heads that share a key head become more rows of one product.
        query = query.view(runs, rows, -1, size).transpose(1, 2).reshape(runs, key_heads, -1, size)
        if not self.is_lamda:
            query = query * size**-0.5
        positions = positions.view(runs, rows)
        sources = [own.view(runs, rows, 2, key_heads, size).permute(2, 0, 3, 1, 4)]
        sees, key_positions = block.sees_own, positions
        if block.past is not None:
            assert block.sees_past is not None and block.past_positions is not None
            sources.append(block.past(layer))
            sees = torch.cat([sees, block.sees_past], -1)
            key_positions = torch.cat([positions, block.past_positions], -1)

        count = sees.shape[-1]
        scores = torch.cat([query @ source[0].mT for source in sources], -1)
        scores = scores.view(runs, -1, rows, count)
        if self.is_lamda:
            scores = scores + self._relative_bias(
                layer, positions[:, :, None] - key_positions[:, None]
            )
        scores = scores.masked_fill(~sees[:, None], -math.inf)
        if self.config.get("attention_zero_logit"):
            scores = functional.pad(scores, (0, 1))
        shares = scores.softmax(-1)[..., :count].reshape(runs, key_heads, -1, count)
        parts = shares.split([source.shape[3] for source in sources], -1)
        mixed = torch.stack([part @ each[1] for part, each in zip(parts, sources, strict=True)])
        return mixed.sum(0).view(runs, -1, rows, size).transpose(1, 2).reshape(runs * rows, -1)
