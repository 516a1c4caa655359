"""An adapter's parameters, and the probe rows that it scores with."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tools.train.decoder import Block, Decoder
from tools.train.key_store import KeyStore
from tools.train.rows import ATTRIBUTES, Row

MATRICES = {
    "query": "attention.query",
    "attention_output": "attention.output",
    "down": "feed_forward.down",
}
BLOCK_ROWS = 12  # Rows of like length attend together, so that little of a block is padding.


@dataclass
class Probe:
    row: Row
    attribute: int
    nodes: Tensor  # The prompt and the reply, in the key store.

    @property
    def label(self) -> float:
        return self.row.labels[ATTRIBUTES[self.attribute]]


class Adapter:
    """Parameters are held divided by `_scales`, so that one learning rate suits any model."""

    def __init__(self, decoder: Decoder, depth: int, rank: int, start_token: int) -> None:
        self._decoder = decoder
        self._depth = depth
        embedding = decoder.weights["embedding.weight"].cpu()
        shape = (len(ATTRIBUTES), embedding.shape[1])
        self._scales = {"attributes": embedding.std().item(), "head": shape[1] ** -0.5}
        # Each attribute starts near the token that would otherwise stand in its place.
        start = embedding[start_token] / self._scales["attributes"]
        values = {
            "attributes": start + 0.3 * torch.randn(shape),
            "head": 0.3 * torch.randn(shape),
            "head_bias": torch.zeros(shape[0]),
        }
        for layer in range(depth):
            for matrix, name in MATRICES.items():
                weight = decoder.weights[f"layers.{layer}.{name}.weight"]
                outputs, inputs = weight.shape
                values[f"layers.{layer}.{matrix}.a"] = torch.randn(rank, inputs) * inputs**-0.5
                values[f"layers.{layer}.{matrix}.b"] = torch.zeros(outputs, rank)
                gain = weight.std().item() * inputs**0.5
                self._scales[f"layers.{layer}.{matrix}.b"] = gain * (16 / rank) ** 0.5
        self.parameters = {
            name: value.to(decoder.device).requires_grad_() for name, value in values.items()
        }

    def groups(self) -> list[dict[str, object]]:
        """For the optimiser. The few dense parameters are of size 1, and need larger steps."""
        updates = [value for name, value in self.parameters.items() if name.startswith("layers")]
        dense = [value for name, value in self.parameters.items() if not name.startswith("layers")]
        return [
            {"params": updates, "lr": 1, "weight_decay": 0.1},
            {"params": dense, "lr": 20, "weight_decay": 0},
        ]

    def tensors(self) -> dict[str, Tensor]:
        """As the file has them."""
        return {
            name: value * self._scales[name] if name in self._scales else value
            for name, value in self.parameters.items()
        }

    def logits(self, probes: Sequence[Probe], store: KeyStore, key_dropout: float = 0) -> Tensor:
        """`key_dropout` is the share of tokens to hide from each probe, against overfitting."""
        device = self._decoder.device
        tensors = self.tensors()
        order = sorted(range(len(probes)), key=lambda index: len(probes[index].nodes))
        texts = [probes[index].nodes for index in order]
        blocks = [
            _block(texts[start : start + BLOCK_ROWS], store, key_dropout)
            for start in range(0, len(texts), BLOCK_ROWS)
        ]

        def update(layer: int, matrix: str, x: Tensor, result: Tensor) -> Tensor:
            a, b = (tensors[f"layers.{layer}.{matrix}.{part}"] for part in "ab")
            return torch.addmm(result, x @ a.T, b.T)

        # A product, unlike indexing, sums its gradients in a fixed order.
        chosen = torch.eye(len(ATTRIBUTES), device=device)[[probes[i].attribute for i in order]]
        positions = torch.tensor([len(text) for text in texts], device=device)
        x = self._decoder.run(
            chosen @ tensors["attributes"], positions, blocks, self._depth, update
        )
        logits = self._decoder.normalise(x) @ tensors["head"].T + tensors["head_bias"]
        return (logits * chosen).sum(1)[torch.tensor(order).argsort()]

    @torch.no_grad()
    def calibrate(self, attribute: int, slope: float, offset: float) -> None:
        self.parameters["head"][attribute] *= slope
        self.parameters["head_bias"][attribute].mul_(slope).add_(offset)

    def write(self, path: Path, metadata: dict[str, str]) -> None:
        tensors = {
            name: value.detach().cpu().to(torch.half if name.startswith("layers") else torch.float)
            for name, value in self.tensors().items()
        }
        fixed = {"format": "repartee-adapter", "version": "1", "depth": str(self._depth)}
        partial = Path(f"{path}.part")
        partial.write_bytes(save(tensors, fixed | metadata))
        partial.replace(path)


def _block(texts: list[Tensor], store: KeyStore, key_dropout: float) -> Block:
    nodes = pad_sequence(texts, batch_first=True)
    places = torch.arange(nodes.shape[1]).expand_as(nodes)
    sees = places < torch.tensor([len(text) for text in texts])[:, None]
    if key_dropout:
        # Idle heads rest their attention on the first token, so that one stays.
        sees &= (torch.rand(nodes.shape) >= key_dropout) | (places == 0)
    sees_itself = torch.ones(len(texts), 1, 1, dtype=torch.bool)
    return store.block(sees_itself, sees[:, None], nodes, places)
