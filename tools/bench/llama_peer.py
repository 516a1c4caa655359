"""llama.cpp as a peer: a Q8_0 model of a given shape, and two ways to time a turn on it."""

import ctypes
import json
import random
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

TOP_K = 40
ATTRIBUTES = 4


@dataclass(frozen=True)
class Turn:
    context: int
    cached: int
    candidates: int
    tokens: int

    @property
    def cache_size(self) -> int:
        return self.context + self.candidates * (self.tokens + ATTRIBUTES)


def write_random_model(shape: dict[str, Any], path: Path) -> None:
    """Writes a GGUF with random Q8_0 weights in the shape of a Llama-style config.json."""
    width, hidden = shape["hidden_size"], shape["intermediate_size"]
    heads, kv_heads = shape["num_attention_heads"], shape["num_key_value_heads"]
    head_size = shape.get("head_dim", width // heads)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(shape["num_hidden_layers"])
    writer.add_context_length(shape["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(shape["rms_norm_eps"])
    writer.add_vocab_size(shape["vocab_size"])
    writer.add_tokenizer_model("none")

    generator = np.random.default_rng(0)
    q8_0 = gguf.GGMLQuantizationType.Q8_0

    def add_matrix(name: str, outputs: int, inputs: int) -> None:
        values = 0.02 * generator.standard_normal((outputs, inputs), dtype=np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, q8_0), raw_dtype=q8_0)

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))

    add_matrix("token_embd", shape["vocab_size"], width)
    add_norm("output_norm")
    if not shape.get("tie_word_embeddings"):
        add_matrix("output", shape["vocab_size"], width)
    for layer in range(shape["num_hidden_layers"]):
        add_norm(f"blk.{layer}.attn_norm")
        add_matrix(f"blk.{layer}.attn_q", heads * head_size, width)
        add_matrix(f"blk.{layer}.attn_k", kv_heads * head_size, width)
        add_matrix(f"blk.{layer}.attn_v", kv_heads * head_size, width)
        add_matrix(f"blk.{layer}.attn_output", width, heads * head_size)
        add_norm(f"blk.{layer}.ffn_norm")
        add_matrix(f"blk.{layer}.ffn_gate", hidden, width)
        add_matrix(f"blk.{layer}.ffn_up", hidden, width)
        add_matrix(f"blk.{layer}.ffn_down", width, hidden)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LibraryPeer:
    """Takes whole turns through llama-cpp-python's bindings of the C interface."""

    def __init__(self, model: Path, turn: Turn, threads: int, flash_attention: bool) -> None:
        import llama_cpp as llama  # Only this peer needs the package.

        self._llama, self._turn = llama, turn
        self._silence = llama.llama_log_callback(lambda level, text, data: None)
        llama.llama_log_set(self._silence, ctypes.c_void_p())
        llama.llama_backend_init()
        loaded = llama.llama_model_load_from_file(bytes(model), llama.llama_model_default_params())
        if not loaded:
            raise RuntimeError("llama.cpp could not load the model")
        self._vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(loaded))

        options = llama.llama_context_default_params()
        options.n_ctx = options.n_batch = turn.cache_size
        options.n_seq_max = turn.candidates
        options.n_threads = options.n_threads_batch = threads
        options.kv_unified = True  # The candidates share the context's keys.
        options.flash_attn_type = int(flash_attention)
        self._context = llama.llama_init_from_model(loaded, options)
        if not self._context:
            raise RuntimeError("llama.cpp could not make a context of this size")
        self._batch = llama.llama_batch_init(turn.cache_size, 0, 1)
        self._sampler = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        llama.llama_sampler_chain_add(self._sampler, llama.llama_sampler_init_top_k(TOP_K))
        llama.llama_sampler_chain_add(self._sampler, llama.llama_sampler_init_dist(0))

        features = " ".join(re.findall(r"(\w+) = 1 \|", llama.llama_print_system_info().decode()))
        self.description = f"llama-cpp-python {llama.__version__}; {features}"
        # Touches every weight, and leaves the cached part of the context in place.
        self._prefill(0, max(turn.cached, 1))

    def _decode(self, rows: list[tuple[int, int, int, bool]]) -> None:
        """Each row is a token, its position, its sequence, and whether its logits are needed."""
        batch = self._batch
        batch.n_tokens = len(rows)
        for i, row in enumerate(rows):
            batch.token[i], batch.pos[i], batch.seq_id[i][0], batch.logits[i] = row
            batch.n_seq_id[i] = 1
        if self._llama.llama_decode(self._context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        self._llama.llama_synchronize(self._context)

    def _prefill(self, first: int, end: int) -> None:
        self._decode(
            [(random.randrange(self._vocabulary), i, 0, i == end - 1) for i in range(first, end)]
        )

    def _draw(self, row: int) -> int:
        return self._llama.llama_sampler_sample(self._sampler, self._context, row)

    def time_turn(self) -> float:
        llama, turn = self._llama, self._turn
        memory = llama.llama_get_memory(self._context)
        candidates = range(turn.candidates)
        for candidate in candidates:
            llama.llama_memory_seq_rm(memory, candidate, 0 if candidate else turn.cached, -1)

        start = time.perf_counter()
        self._prefill(turn.cached, turn.context)
        for candidate in candidates[1:]:
            llama.llama_memory_seq_cp(memory, 0, candidate, -1, -1)
        drawn = [self._draw(-1) for _ in candidates]
        last = turn.context + turn.tokens - 1
        for position in range(turn.context, last):
            self._decode([(drawn[c], position, c, True) for c in candidates])
            drawn = [self._draw(c) for c in candidates]
        # The attribute tokens follow one another, which spares the peer a fork for each.
        self._decode(
            [(drawn[c], last + i, c, i > 0) for c in candidates for i in range(1 + ATTRIBUTES)]
        )
        return time.perf_counter() - start


class ProgramPeer:
    """Runs llama-batched-bench, which leaves out drawing and scoring but takes one more step."""

    def __init__(
        self, program: Path, model: Path, turn: Turn, threads: int, flash_attention: bool
    ) -> None:
        if turn.cached:
            raise RuntimeError("llama-batched-bench cannot time a turn with a cached context")
        settings = (
            f"-t {threads} -tb {threads} -c {turn.cache_size} -npp {turn.context}"
            f" -ntg {turn.tokens} -npl {turn.candidates} -pps -kvu -ngl 0"
            f" -fa {'on' if flash_attention else 'off'} --output-format jsonl"
        )
        self._command = [str(program), "-m", str(model), *settings.split()]
        version = re.search(r"version: (.*)", self._run([str(program), "--version"]))
        self.description = (
            f"{program.name} {version[1] if version else 'of unknown version'};"
            " it does not report its instruction sets, so check that it was built for this machine"
        )

    @staticmethod
    def _run(command: list[str]) -> str:
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    def time_turn(self) -> float:
        report = re.search(r'\{"n_kv_max".*\}', self._run(self._command))
        if not report:
            raise RuntimeError("llama-batched-bench printed no result")
        return json.loads(report[0])["t"]
