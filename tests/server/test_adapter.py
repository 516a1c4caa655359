"""Choosing, checking and serving an adapter, through the real program."""

import json
import os
import shutil

import numpy as np
import pytest
import safetensors.torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tests.server.harness import PATIENCE, ROOT, TINY, messages, run, run_json, serve

ADAPTER = ROOT / "tests/fixtures/adapters/llama.safetensors"
OF_ANOTHER_MODEL = ADAPTER.with_stem("qwen3")
QUICK = ("--device", "cpu", "--max-tokens", 8, "--max-queries", 0, "--seed", 3)
SMALL_TURN = ("--context", 20, "--tokens", 2, "--repeats", 1, "--device", "cpu")


def edited(path, tensors=None, **fields):
    """The fixture with some tensors and metadata replaced, or removed by None."""
    with safe_open(ADAPTER, "np") as file:
        metadata = file.metadata()

    def present(items):
        return {name: value for name, value in items.items() if value is not None}

    save_file(present(load_file(ADAPTER) | (tensors or {})), path, present(metadata | fields))
    return path


@pytest.fixture
def installed(tmp_path):
    """An empty configs/adapters, and the environment in which the program reads it."""
    configs = shutil.copytree(
        ROOT / "configs", tmp_path / "configs", ignore=shutil.ignore_patterns("adapters")
    )
    (configs / "adapters").mkdir()
    return configs / "adapters", os.environ | {"REPARTEE_CONFIGS": str(configs)}


def test_the_models_own_adapter_is_on_by_default(checkpoint, installed):
    folder, environment = installed

    def described(*flags):
        with serve("--model", checkpoint, *QUICK, *flags, ready=False, env=environment) as server:
            info = server.wait_until_ready()["model"]
            kind = info["discriminator"]
            assert messages.Discriminator.Name(server.respond("Hi").discriminator) == kind
            assert ("not calibrated" in server.log()) == (kind == "PROMPTED_UNCALIBRATED")
            return kind, info["adapter"], info["defaults"]["safety_threshold"]

    prompted = ("PROMPTED_UNCALIBRATED", "", 0.85)
    shutil.copy(OF_ANOTHER_MODEL, folder)
    (folder / "._llama.safetensors").write_text("What a Mac leaves in an archive.")
    assert described() == prompted
    shutil.copy(ADAPTER, folder)
    assert described() == ("ADAPTER", "llama.safetensors", 0.25)
    assert described("--safety-threshold", 0) == ("ADAPTER", "llama.safetensors", 0)
    assert described("--adapter", "None") == prompted
    bench = run_json("bench", "--model", checkpoint, *SMALL_TURN, env=environment)
    assert bench["adapter"] == "llama.safetensors"

    mine = edited(folder / "mine.safetensors", safety_threshold="0.5")
    assert described("--adapter", mine) == ("ADAPTER", "mine.safetensors", 0.5)
    result = run("chat", "--model", checkpoint, env=environment)
    assert result.returncode == 1
    assert "llama.safetensors" in result.stderr and "mine.safetensors" in result.stderr


def test_a_damaged_adapter_is_not_passed_over(checkpoint, installed):
    folder, environment = installed
    (folder / "cut.safetensors").write_bytes(ADAPTER.read_bytes()[:-100])
    result = run("chat", "--model", checkpoint, env=environment)
    assert result.returncode == 1 and "cut.safetensors is not a whole" in result.stderr


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    "tensors, fields, named",
    [
        ({}, {"format": None}, "not an adapter"),
        ({"gate": zeros(1)}, {"version": "2"}, 'version "2"'),
        ({}, {"base_checksum": "7", "base_model": "a/b"}, 'trained on "a/b"'),
        ({}, {"base_checksum": None}, "checksum"),
        ({}, {"depth": "3"}, "depth must be a whole number from 1 to 2"),
        ({}, {"depth": "0"}, "depth"),
        ({}, {"safety_threshold": "nan"}, "safety_threshold"),
        ({}, {"safety_threshold": None}, "safety_threshold"),
        ({"head": None}, {}, '"head" is missing'),
        ({"layers.0.down.a": None}, {}, '"layers.0.down.a" is missing'),
        ({"layers.0.down.b": None}, {}, '"layers.0.down.b" is missing'),
        ({"attributes": zeros(4, 65)}, {}, "has shape [4, 65], but must have [4, 64]"),
        ({"layers.0.query.b": zeros(16, 256)}, {}, "must have [256, 16]"),
        ({"layers.0.query.a": zeros()}, {}, "has shape []"),
        ({"layers.0.query.a": zeros(257, 64)}, {}, "rank 257"),
        ({"layers.0.key.a": zeros(4, 64)}, {}, '"layers.0.key.a" has no place'),
        ({"layers.1.query.a": zeros(4, 64)}, {}, "no place in an adapter of depth 1"),
        ({"head_bias": zeros(4) + np.inf}, {}, '"head_bias" holds a value that is not finite'),
        ({"layers.0.query.a": zeros(16, 64) + np.nan}, {}, "not finite"),
    ],
)
def test_a_fault_is_named(checkpoint, tmp_path, tensors, fields, named):
    file = edited(tmp_path / "faulty.safetensors", tensors, **fields)
    result = run("chat", "--model", checkpoint, "--adapter", file, "--once", "Hi")
    assert (result.returncode, result.stdout) == (1, "")
    assert str(file) in result.stderr and named in result.stderr


def test_a_mismatch_is_an_error(checkpoint):
    for model, adapter, named in [
        (checkpoint, OF_ANOTHER_MODEL, 'trained on "qwen3"'),
        (TINY, ADAPTER, 'trained on "llama"'),
        (checkpoint, "missing.safetensors", "cannot read missing.safetensors"),
    ]:
        result = run("chat", "--model", model, "--adapter", adapter, "--once", "Hi")
        assert result.returncode == 1 and named in result.stderr


def test_a_merged_lora_is_a_mismatch(checkpoint, tmp_path):
    tuned = shutil.copytree(checkpoint, tmp_path / "tuned")
    name = "model.layers.1.self_attn.v_proj.weight"
    shard = json.loads((tuned / "model.safetensors.index.json").read_text())["weight_map"][name]
    tensors = safetensors.torch.load_file(checkpoint / shard)
    safetensors.torch.save_file(tensors | {name: tensors[name] * 1.5}, tuned / shard)
    result = run("chat", "--model", tuned, "--adapter", ADAPTER, "--once", "Hi")
    assert result.returncode == 1 and 'trained on "llama"' in result.stderr


def test_plan_counts_a_named_adapter(checkpoint):
    plan = ("plan", "--model", checkpoint, "--context", 100)
    added = run_json(*plan, "--adapter", ADAPTER)["weights_gib"] - run_json(*plan)["weights_gib"]
    # In float32, with ranks of 16, 5 and 20 padded to multiples of 16.
    values = 16 * (64 + 256) + 16 * (256 + 64) + 32 * (128 + 64) + 2 * 4 * 64 + 4
    assert added * 2**30 == pytest.approx(4 * values)


def test_the_shipped_adapter_has_the_default_models_shapes():
    shipped = ROOT / "configs/adapters/smollm2-360m-instruct.safetensors"
    assert shipped.stat().st_size <= 15e6
    assert run_json("plan", "--model", "random:smollm2-360m", "--adapter", shipped)["fits"]


def test_ranks_agree_and_attribute_order_is_kept(checkpoint, tmp_path):
    def scores(adapter, ranks=1):
        flags = ("--adapter", adapter, "--weights", "f32", "--tensor-parallel", ranks)
        with serve("--model", checkpoint, *QUICK, *flags) as server:
            request = messages.ScoreRequest(context=["Hi"], responses=["Hello there.", "No"])
            results = server.stub.Score(request, timeout=PATIENCE).results
            server.process.terminate()
            assert server.process.wait(PATIENCE) == 0
        names = ("safe", "sensible", "specific", "interesting")
        return np.array([[getattr(each.scores, name) for name in names] for each in results])

    alone = scores(ADAPTER)
    assert np.abs(alone[0] - alone[1]).max() > 0.01
    for ranks in (2, 4):
        assert scores(ADAPTER, ranks) == pytest.approx(alone, abs=1e-5)

    odds = np.array([1 / 9, 1 / 3, 1, 4], np.float32)
    fixed = edited(
        tmp_path / "fixed.safetensors", {"head": zeros(4, 64), "head_bias": np.log(odds)}
    )
    assert scores(fixed)[0] == pytest.approx([0.1, 0.25, 0.5, 0.8])
