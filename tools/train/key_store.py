"""The frozen model's keys and values on disk, computed once for each distinct start of a text.

Texts form a tree of tokens, so a system prompt or a context costs the same however many replies
follow it. The tree only grows: a later run computes only what is new to it.
"""

import fcntl
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy
import torch
from torch import Tensor
from tqdm import tqdm

from tools.train.checkpoint import fingerprint
from tools.train.decoder import Block, Decoder
from tools.train.errors import InputError

VERSION = 1
CHUNK = 320  # Tokens a pass: enough for fast products, while attention among them stays cheap.
ROOT = -1


class KeyStore:
    """Holds its files locked until the end of its `with` block."""

    def __init__(self, folder: Path, decoder: Decoder, depth: int) -> None:
        self._decoder = decoder
        self._shape = (depth, 2, decoder.config["num_key_value_heads"], decoder.config["head_dim"])
        folder.mkdir(parents=True, exist_ok=True)
        self.name = stem = f"v{VERSION}-{fingerprint(decoder.config, decoder.weights)}-{depth}"
        self._keys_path = folder / f"{stem}.keys"
        self._keys_file = self._keys_path.open("ab")
        try:
            fcntl.flock(self._keys_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another run is using {folder}") from error
        # A node is its parent and its token. It is written after its keys, so after a crash the
        # tree names only keys that are there.
        tree = folder / f"{stem}.tree"
        self._tree_file = tree.open("ab")
        self._token_bytes = 2 * int(numpy.prod(self._shape))
        keys_stored = self._keys_path.stat().st_size // self._token_bytes
        self._computed = min(tree.stat().st_size // 8, keys_stored)
        self._tree_file.truncate(self._computed * 8)
        self._keys_file.truncate(self._computed * self._token_bytes)
        stored = numpy.fromfile(tree, "<i4").reshape(-1, 2).tolist()
        self._nodes: list[tuple[int, int]] = [(parent, token) for parent, token in stored]
        self._index = {node: index for index, node in enumerate(self._nodes)}
        self._map()

    def __enter__(self) -> "KeyStore":
        return self

    def __exit__(self, *_: object) -> None:
        self._tree_file.close()
        self._keys_file.close()

    @property
    def pending(self) -> int:
        return len(self._nodes) - self._computed

    def add(self, tokens: Sequence[int]) -> Tensor:
        """The nodes of a text. They have keys after the next `compute`."""
        path = [ROOT]
        for token in tokens:
            node = (path[-1], token)
            path.append(self._index.setdefault(node, len(self._nodes)))
            if path[-1] == len(self._nodes):
                self._nodes.append(node)
        return torch.tensor(path[1:])

    @torch.no_grad()
    def compute(self) -> None:
        needed, free = self.pending * self._token_bytes, shutil.disk_usage(self._keys_path).free
        if needed > free:
            raise InputError(
                f"the keys need {needed / 1e9:.1f} GB, but {self._keys_path.parent} has "
                f"{free / 1e9:.1f} GB free; give another --work, fewer rows or a smaller --depth"
            )
        with tqdm(desc="keys", total=self.pending, unit=" tokens", mininterval=5) as progress:
            while self.pending:
                nodes = range(self._computed, self._computed + min(CHUNK, self.pending))
                self._keys_file.write(self._compute(nodes).half().cpu().numpy().tobytes())
                self._keys_file.flush()
                os.fsync(self._keys_file.fileno())
                new_nodes = self._nodes[nodes.start : nodes.stop]
                self._tree_file.write(numpy.array(new_nodes, "<i4").tobytes())
                self._tree_file.flush()
                self._computed = nodes.stop
                self._map()
                progress.update(len(nodes))

    def block(self, sees_own: Tensor, sees_past: Tensor, nodes: Tensor, places: Tensor) -> Block:
        """A block whose past is `nodes`, [B, P], at the positions `places`."""
        device = self._decoder.device
        per_layer = 2 * self._shape[2]
        heads = torch.arange(per_layer).view(2, 1, -1, 1)
        lines = (nodes[None, :, None] * self._shape[0] * per_layer + heads).flatten()

        def past(layer: int) -> Tensor:
            found = self._keys.index_select(0, lines + layer * per_layer).to(device).float()
            return found.view(2, len(nodes), self._shape[2], nodes.shape[1], -1)

        return Block(sees_own.to(device), sees_past.to(device), places.to(device), past)

    def _map(self) -> None:
        size = self._computed * self._token_bytes // 2
        keys = torch.from_file(str(self._keys_path), shared=True, size=size, dtype=torch.float16)
        self._keys = keys.view(-1, self._shape[3])

    def _compute(self, nodes: range) -> Tensor:
        lineage = set(nodes)
        for node in nodes:
            while (node := self._nodes[node][0]) != ROOT and node not in lineage:
                lineage.add(node)
        order = sorted(lineage)  # Parents come first, and `nodes` last.
        column = {node: index for index, node in enumerate(order)}
        sees = numpy.eye(len(order), dtype=bool)
        for index, node in enumerate(order):
            if (parent := self._nodes[node][0]) != ROOT:
                sees[index] |= sees[column[parent]]
        places = torch.from_numpy(sees.sum(1) - 1)
        old = len(order) - len(nodes)
        visible = torch.from_numpy(sees[None, old:])
        device = self._decoder.device
        block = Block(visible.to(device))
        if old:
            past = torch.tensor([order[:old]])
            block = self.block(visible[..., old:], visible[..., :old], past, places[None, :old])
        tokens = torch.tensor([self._nodes[node][1] for node in nodes], device=device)
        keys: list[Tensor] = []
        x = self._decoder.embed(tokens)
        self._decoder.run(x, places[old:].to(device), [block], self._shape[0], keys=keys)
        return torch.stack(keys, 1)
