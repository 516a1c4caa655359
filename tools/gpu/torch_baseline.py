"""The same turn in plain PyTorch: bf16, SDPA, one CUDA graph, and the context prefilled once.

It has two cache layouts. `forked` copies the context's keys for each candidate, as a batch of
independent sequences does. `masked` keeps a turn's candidates in one sequence and hides them from
each other with the attention mask, so it reads the context once, as Repartee does.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

CANDIDATES = 16
TOKENS = 32
PROBES = 4
TOP_K = 40
MAX_DISTANCE = 128
# SDPA plans each key length afresh, so lengths are rounded up to this many steps' keys.
STEPS_PER_LENGTH = 8


def seconds_of(work: Callable[[], object], repeats: int) -> float:
    """The median time of `work` on the GPU, after one untimed call."""
    work()
    times = []
    for _ in range(repeats):
        start, end = torch.Event(enable_timing=True), torch.Event(enable_timing=True)
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1000)
    return statistics.median(times)


def random_matrix(outputs: int, inputs: int, gain: float = 1) -> Tensor:
    values = torch.randn(outputs, inputs, device="cuda", dtype=torch.bfloat16)
    return values.mul_(gain / math.sqrt(inputs))


def measure_ceilings() -> dict[str, float]:
    """The rates of a large copy, counting both directions, and of a large bf16 product."""
    source = random_matrix(1 << 15, 1 << 15)
    target = torch.empty_like(source)
    left, right = random_matrix(8192, 8192), random_matrix(8192, 8192)
    return {
        "bytes_per_second": 2 * source.nbytes / seconds_of(lambda: target.copy_(source), 20),
        "flops_per_second": 2 * 8192**3 / seconds_of(lambda: left @ right.T, 10),
    }


class Attention:
    """SDPA, with whichever of its kernels is fastest for each shape."""

    def __init__(self) -> None:
        self.fastest: dict[tuple[torch.Size, torch.Size], SDPBackend] = {}

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        def run(kernel: SDPBackend) -> Tensor:
            with sdpa_kernel(kernel):
                return functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1)

        def cost(kernel: SDPBackend) -> float:
            try:
                return seconds_of(lambda: [run(kernel) for _ in range(4)], 2)
            except RuntimeError:  # This kernel does not take the shape.
                return math.inf

        shape = (queries.shape, keys.shape)
        if shape not in self.fastest:
            kernels = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]
            self.fastest[shape] = min(kernels, key=cost)
        return run(self.fastest[shape])


@dataclass
class Layer:
    qkv: Tensor
    out: Tensor
    gate_up: Tensor
    down: Tensor


class Model:
    """A `lamda` shape with random weights. Its layers share one bias table, which saves time."""

    def __init__(self, shape: Path) -> None:
        config = json.loads(shape.read_text())
        self.width: int = config["hidden_size"]
        self.heads: int = config["num_attention_heads"]
        self.head_size: int = config["head_dim"]
        inner, hidden = self.heads * self.head_size, config["intermediate_size"]
        self.layers = [
            Layer(
                random_matrix(3 * inner, self.width, self.head_size**-0.25),
                random_matrix(self.width, inner),
                random_matrix(2 * hidden, self.width),
                random_matrix(self.width, hidden),
            )
            for _ in range(config["num_hidden_layers"])
        ]
        self.table = random_matrix(config["vocab_size"], self.width)
        self.gain = torch.ones_like(self.table[0])
        self.bias = random_matrix(self.heads, MAX_DISTANCE + 1)
        self.attend = Attention()

    def norm(self, states: Tensor) -> Tensor:
        return functional.rms_norm(states, [self.width], self.gain, 1e-6)

    def forward(self, tokens: Tensor, cache: Tensor, start: int, mask: Tensor) -> Tensor:
        """Hidden states of `tokens`, [sequences, rows], whose keys go to `start` onwards."""
        sequences, rows = tokens.shape
        states = self.table[tokens]
        for layer, stored in zip(self.layers, cache, strict=True):
            qkv = functional.linear(self.norm(states), layer.qkv)
            qkv = qkv.view(sequences, rows, 3, self.heads, self.head_size).permute(2, 0, 3, 1, 4)
            stored[:, :, :, start : start + rows] = qkv[1:]
            keys, values = stored[:, :, :, : mask.shape[-1]]
            attended = self.attend(qkv[0], keys, values, mask).transpose(1, 2).flatten(2)
            states = states + functional.linear(attended, layer.out)
            gate, up = functional.linear(self.norm(states), layer.gate_up).chunk(2, -1)
            hidden = functional.gelu(gate, approximate="tanh") * up
            states = states + functional.linear(hidden, layer.down)
        return states

    def log_probabilities(self, states: Tensor) -> Tensor:
        return functional.linear(self.norm(states), self.table).float().log_softmax(-1)


def draw(log_probabilities: Tensor) -> Tensor:
    best, tokens = log_probabilities.topk(TOP_K)
    race = best - torch.empty_like(best).exponential_().log()
    return tokens.gather(-1, race.argmax(-1, keepdim=True)).squeeze(-1)


class Turns:
    """Concurrent turns, with `together` candidates in each cached sequence: 1 or all of them."""

    def __init__(self, model: Model, turns: int, context: int, together: int) -> None:
        self.model, self.context, self.together = model, context, together
        self.copies = CANDIDATES // together
        self.prompts = torch.randint(len(model.table), (turns, context), device="cuda")
        self.probes = self.prompts[0, :PROBES].repeat_interleave(together)
        self.cache = model.table.new_zeros(self.cache_shape(model, turns, context, together))
        self.prefill_mask = self.mask(0, context)
        self.step_masks = [self.mask(context + i * together, together) for i in range(TOKENS - 1)]
        self.scoring_mask = self.mask(context + (TOKENS - 1) * together, (1 + PROBES) * together)

    @staticmethod
    def cache_shape(model: Model, turns: int, context: int, together: int) -> list[int]:
        length = context + (TOKENS + STEPS_PER_LENGTH) * together
        sequences = turns * CANDIDATES // together
        return [len(model.layers), 2, sequences, model.heads, length, model.head_size]

    def mask(self, start: int, rows: int) -> Tensor:
        """The bias, or minus infinity, for `rows` rows from `start` on against their keys."""
        unit = STEPS_PER_LENGTH * self.together
        length = self.context + math.ceil((start + rows - self.context) / unit) * unit
        key = torch.arange(length, device="cuda")
        row = key[start : start + rows, None]
        step = (key - self.context) // self.together
        position = torch.where(step < 0, key, self.context + step.clamp(max=TOKENS))
        distance = position[row] - position
        related = (step < 0) | ((row - key) % self.together == 0)
        visible = related & ((distance > 0) | (row == key))
        bias = self.model.bias[:, distance.clamp(0, MAX_DISTANCE)]
        return bias.masked_fill(~visible, -math.inf)[None].contiguous()

    def run(self) -> Tensor:
        """Every candidate's log-probabilities of two labels after each probe."""
        model, context = self.model, self.context
        by_turn = self.cache.unflatten(2, (len(self.prompts), self.copies))[..., :context, :]
        states = model.forward(self.prompts, by_turn[:, :, :, 0], 0, self.prefill_mask)
        for layer in by_turn:
            for copy in range(1, self.copies):
                layer[:, :, copy].view(torch.int64).copy_(layer[:, :, 0].view(torch.int64))
        first = model.log_probabilities(states[:, -1:]).expand(-1, CANDIDATES, -1)
        tokens = draw(first).reshape(-1, self.together)
        start = context
        for mask in self.step_masks:
            tokens = draw(model.log_probabilities(model.forward(tokens, self.cache, start, mask)))
            start += self.together
        tokens = torch.cat([tokens, self.probes.expand(len(tokens), -1)], dim=1)
        states = model.forward(tokens, self.cache, start, self.scoring_mask)
        return model.log_probabilities(states[:, self.together :])[..., :2]


def time_turns(model: Model, wanted: int, context: int, together: int) -> dict[str, float]:
    """Times `wanted` turns at once, or as many as the GPU's memory holds."""
    torch.cuda.empty_cache()
    room = torch.cuda.mem_get_info()[0] - (5 << 30)  # For activations and masks.
    count = min(wanted, room // (2 * math.prod(Turns.cache_shape(model, 1, context, together))))
    turns = Turns(model, count, context, together)
    if not turns.run().isfinite().all():
        raise ArithmeticError("the baseline's scores are not finite")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        turns.run()
    return {"at_once": count, "turns_per_second": count / seconds_of(graph.replay, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", type=Path, nargs="?", help="without one, prints the ceilings")
    shape = parser.parse_args().shape
    if shape is None:
        print(json.dumps({"gpu": torch.cuda.get_device_name(), **measure_ceilings()}))
        return
    model = Model(shape)
    for context in (256, 1024):
        for concurrency in (1, 8):
            for layout, together in (("forked", 1), ("masked", CANDIDATES)):
                case = {"model": shape.stem, "context": context, "concurrency": concurrency}
                timing = time_turns(model, concurrency, context, together)
                print(json.dumps({**case, "layout": layout, **timing}), flush=True)


if __name__ == "__main__":
    main()
