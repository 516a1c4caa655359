"""The command line, and every command but `serve` and `chat`, through the real program."""

import json
import math
import platform
import re
import shlex
import shutil
import subprocess

import pytest

from tests.server.harness import PROGRAM, ROOT, TINY, run, run_json

COMMANDS = [
    "serve",
    "chat",
    "batch",
    "eval",
    "index",
    "tool",
    "tokenize",
    "perplexity",
    "bench",
    "plan",
]
STORY = "".join(f"Line {i}: the quick brown fox jumps over the lazy dog.\n" for i in range(100))


def test_version():
    assert re.fullmatch(r"repartee \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_use_its_own_flags(command):
    assert command in run("--help").stdout
    flags, examples = run(command, "--help").stdout.split("Examples:")
    assert f"repartee {command}" in examples
    assert set(re.findall(r"--[a-z-]+", examples)) <= set(re.findall(r"--[a-z-]+", flags))


@pytest.mark.parametrize(
    "line, exit_code, named",
    [
        ("", 2, "serve, chat"),
        ("caht", 2, "caht"),
        ("chat --modle x", 2, "--modle"),
        ("index notes --ouput x", 2, "--ouput"),
        ("index notes", 2, "--output"),
        ("chat --candidates many", 2, "--candidates"),
        ("chat --candidates 0", 2, "--candidates"),
        ("chat --seed=-1", 2, "--seed"),
        ("chat --temperature nan", 2, "--temperature"),
        ("chat --server 127.0.0.1:1 --model x", 2, "--model"),
        (f"bench --model {TINY} --device tpu", 1, "tpu"),
        (f"bench --model {TINY} --weights int3", 1, "int3"),
        (f"bench --model {TINY} --tensor-parallel 3", 1, "1, 2, 4"),
        ("bench --model random:nothing", 1, "nothing"),
        ("tool x --config missing.txtpb", 1, "missing.txtpb"),
        ("tool x --docs missing.db", 1, "missing.db"),
    ],
)
def test_a_mistake_is_named(line, exit_code, named, tmp_path):
    result = run(*shlex.split(line), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (exit_code, "")
    assert named in result.stderr


def test_flags_override_the_config_file(tmp_path):
    config = tmp_path / "my.txtpb"
    config.write_bytes(b'\xef\xbb\xbf# Mine\rmodel: "random:lamda-2b"\r\n\r\nweights: "INT8"\r\n')
    assert run_json("plan", "--config", config)["model"] == "random:lamda-2b"
    plan = run_json("plan", "--model", "random:lamda-8b", "--config", config)
    assert (plan["model"], plan["weights"]) == ("random:lamda-8b", "int8")

    config.write_text('weights: "int8"\nmodle: "x"\n')
    assert re.search(r"my.txtpb:2:.*modle", run("plan", "--config", config).stderr)


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        assert subprocess.run([PROGRAM, "tool", "1+1"], stdout=full).returncode == 1


def test_tool():
    result = {"tool": "calculator", "text": "7856", "title": "", "url": ""}
    assert run_json("tool", "135+7721") == {"results": [result], "errors": []}
    assert run("tool", "135", "+", "7721").stdout == "calculator: 7856\n"
    assert run("tool", "-5+3").stdout == "calculator: -2\n"
    assert run_json("tool", "good morning")["results"] == []
    assert run_json("tool", "1/0")["errors"][0].startswith("calculator: ")


def test_the_manual_is_searched_by_default_and_answers_only_questions_about_it(tmp_path):
    for query, page in [
        ("How do I update an index?", "docs/retrieval.md"),
        ("What is Repartee?", "README.md"),
    ]:
        assert run_json("tool", query, cwd=tmp_path)["results"][0]["url"] == page
        assert run_json("tool", query, "--docs", "none")["results"] == []
    for query in ["What is the capital of France?", "Mount Everest", "python", "best car model"]:
        assert run_json("tool", query) == {"results": [], "errors": []}


def test_index_then_retrieve(tmp_path):
    passage = {"id": "1", "title": "K2", "url": "https://example.com/k2", "text": "A \x1b[2J peak"}
    (tmp_path / "peaks.jsonl").write_text(json.dumps(passage) + "\n")
    (tmp_path / "bad.txt").write_bytes(b"A glacier \xff " + "é".encode() * 2000)
    index = ["index", "peaks.jsonl", "bad.txt", "--output", "docs.db"]
    assert run_json(*index, cwd=tmp_path)["files_read"] == 2
    again = run_json(*index, cwd=tmp_path)
    assert (again["files_unchanged"], again["passages_added"]) == (2, 0)

    docs = ["--docs", tmp_path / "docs.db"]
    [found] = run_json("tool", "peak", *docs)["results"]
    assert (found["tool"], found["url"]) == ("retrieval", passage["url"])
    assert "\x1b" not in run("tool", "peak", *docs).stdout
    assert "glacier" in run_json("tool", "glacier", *docs)["results"][0]["text"]


def test_tokenize_gives_the_reference_ids(checkpoint):
    for case in json.loads((checkpoint / "reference.json").read_text())["texts"]:
        assert run_json("tokenize", "--model", checkpoint, stdin=case["text"]) == {
            "ids": case["ids"]
        }
    assert run("tokenize", "--model", TINY, stdin="Hi\r\n").stdout == "72 105 13 10\n"
    assert "UTF-8" in run("tokenize", "--model", TINY, stdin=b"\xff").stderr


def perplexity(text, *flags):
    return run_json("perplexity", "--model", TINY, "--weights", "f32", *flags, stdin=text)


def test_perplexity_scores_each_token_once_with_half_a_window_behind_it():
    def log_likelihood(first, end):
        return perplexity(STORY[first:end])["log_likelihood"]

    windowed = perplexity(STORY[:110], "--window", 64)
    expected = log_likelihood(0, 64)
    expected += log_likelihood(32, 96) - log_likelihood(32, 64)
    expected += log_likelihood(64, 110) - log_likelihood(64, 96)
    assert (windowed["tokens"], windowed["windows"]) == (110, 3)
    assert windowed["log_likelihood"] == pytest.approx(expected, abs=1e-3)
    assert windowed["perplexity"] == pytest.approx(math.exp(-expected / 109))


def test_perplexity_takes_text_longer_than_the_model_or_the_cache():
    assert perplexity(STORY[:2500])["windows"] == 2
    assert perplexity(STORY[:500], "--cache-tokens", 128)["tokens"] == 500
    assert "at least 2" in run("perplexity", "--model", TINY, stdin="a").stderr
    assert "2048" in run("perplexity", "--model", TINY, "--window", 5000, stdin="ab").stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_bench(ranks):
    shape = ["--context", 40, "--candidates", 3, "--tokens", 4, "--concurrency", 2]
    report = run_json("bench", "--model", TINY, "--tensor-parallel", ranks, *shape)
    assert 0 < report["fastest_turn_seconds"] <= report["turn_seconds"]
    assert report["tensor_parallel"] == ranks


@pytest.mark.parametrize("ranks", [4, 8])
def test_the_137b_configs_fit_their_gpus(ranks):
    plan = run_json("plan", "--config", ROOT / f"configs/lamda-137b-{ranks}xh100.txtpb")
    assert plan["billion_parameters"] == pytest.approx(137.702416384)
    assert (plan["tensor_parallel"], plan["fits"]) == (ranks, True)
    weight_bytes = 137.7e9 * {"int8": 1, "bf16": 2}[plan["weights"]]
    assert plan["weights_gib"] == pytest.approx(weight_bytes / ranks / 2**30, rel=0.05)
    assert plan["weights_gib"] + plan["buffers_gib"] + plan["cache_gib"] <= plan["gpu_gib"]
    assert plan["turns"] >= 16  # As many as the server runs at once.


def test_a_plan_that_does_not_fit_says_so():
    result = run("plan", "--model", "random:lamda-137b", "--tensor-parallel", 2, "--json")
    assert (result.returncode, json.loads(result.stdout)["fits"]) == (1, False)
    assert "78" in result.stderr
    small_cache = run("plan", "--model", "random:lamda-2b", "--cache-tokens", 64)
    assert small_cache.returncode == 1 and "cache_tokens is 64" in small_cache.stderr


def test_plan_reads_no_weights(checkpoint, tmp_path):
    shutil.copy(checkpoint / "config.json", tmp_path)
    assert run_json("plan", "--model", tmp_path, "--context", 64)["fits"]


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"),
    reason="needs an x86-64 build and qemu-x86_64",
)
@pytest.mark.parametrize("cpu, kernels", [("Nehalem", "portable"), ("Haswell", "avx2")])
def test_older_processors_take_a_turn(cpu, kernels):
    qemu = ["qemu-x86_64", "-cpu", cpu]
    assert run("--version", under=qemu).returncode == 0
    turn = ["--once", "Hi", "--candidates", 2, "--max-tokens", 4, "--max-queries", 0]
    result = run("chat", "--model", TINY, "--device", "cpu", *turn, "--json", under=qemu)
    assert result.returncode == 0, result.stderr
    assert len(json.loads(result.stdout)["candidates"]) == 2
    assert kernels in result.stderr.lower()
