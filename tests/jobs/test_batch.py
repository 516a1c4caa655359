"""`repartee batch`: its results, resuming, and what it refuses to overwrite."""

import json
import random
import re
import subprocess
import threading

import grpc
import pytest

from tests.jobs.scripted import batch, by_id, read_rows, score, write_rows
from tests.server.harness import PATIENCE, PROGRAM, TINY, messages, run, run_json, wait_for


def turns(count, contexts=1000):
    return [
        {"id": f"r{i}", "context": [f"Hello {i % contexts}"], "response": f"Reply {i}"}
        for i in range(count)
    ]


@pytest.fixture
def source(tmp_path):
    return write_rows(tmp_path / "in.jsonl", turns(12, contexts=5))


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.jsonl"


def test_replies_are_the_servers_at_any_concurrency(tiny, source, output, tmp_path):
    assert batch(tiny, source, output, "--concurrency", 1).returncode == 0
    assert batch(tiny, source, tmp_path / "many", "--concurrency", 12).returncode == 0
    rows = by_id(output)
    assert rows == by_id(tmp_path / "many")
    assert len({row["seed"] for row in rows.values()}) == 12
    row = rows["r7"]
    assert {"text", "outcome", "scores", "candidates", "research", "citations"} <= set(row)
    reply = tiny.respond("Hello 2", seed=int(row["seed"]))
    assert row["text"] == reply.text
    likelihoods = [candidate["log_likelihood"] for candidate in row["candidates"]]
    assert likelihoods == pytest.approx([c.log_likelihood for c in reply.candidates])


def test_scores_are_those_of_each_row_alone(tiny, source, output):
    # With the long response, the oldest turn no longer fits the window.
    long = ["a" * 600, "b" * 600, "c"]
    rows = turns(6, contexts=2) + [
        {"id": "short", "context": long, "response": "x"},
        {"id": "long", "context": long, "response": "x" * 1000},
        {"id": "empty", "context": [], "response": ""},
    ]
    flags = ["--mode", "score", "--model", TINY, "--threads", 1]
    summary = run_json("batch", write_rows(source, rows), "--output", output, *flags)
    assert summary | {"seconds": 0} == dict(rows=9, resumed=0, answered=9, failed=0, seconds=0)
    results = by_id(output)
    assert results["short"]["dropped_turns"] == 0 < results["long"]["dropped_turns"]
    for row in rows:
        request = messages.ScoreRequest(context=row["context"] or [""], responses=[row["response"]])
        [alone] = tiny.stub.Score(request, timeout=PATIENCE).results
        result = results[row["id"]]
        assert result["log_likelihood"] == pytest.approx(alone.log_likelihood)
        assert result["scores"]["specific"] == pytest.approx(alone.scores.specific)
    assert "kept from before 9" in score(tiny, source, output).stderr


def test_rows_with_one_context_share_a_call(scripted, source, output):
    assert score(scripted, source, output).returncode == 0
    assert sorted(len(request.responses) for request in scripted.requests) == [2, 2, 2, 3, 3]
    assert by_id(output)["r11"]["tokens"] == len("Reply 11")


def test_a_system_prompt_is_sent_unless_the_row_has_one(scripted, source, output):
    own = [{"role": "system", "content": "Own"}, {"role": "user", "content": "Hi"}]
    write_rows(source, [{"context": ["A", "B"], "response": ""}, {"messages": own, "response": ""}])
    assert score(scripted, source, output, "--system", "Flag", "--concurrency", 1).returncode == 0
    assert [[(m.role, m.content) for m in r.messages] for r in scripted.requests] == [
        [("system", "Flag"), ("assistant", "A"), ("user", "B")],
        [("system", "Own"), ("user", "Hi")],
    ]


def test_calls_overlap_and_a_full_queue_is_tried_again(scripted, source, output):
    together = threading.Barrier(5, timeout=PATIENCE)

    def refuse_at_first(request, call):
        if scripted.requests.count(request) < 3:
            call.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "the queue is full")
        together.wait()

    scripted.before = refuse_at_first
    assert score(scripted, source, output).returncode == 0
    assert ["scores" in row for row in by_id(output).values()] == [True] * 12


@pytest.mark.parametrize("mode", ["respond", "score"])
def test_bad_rows_become_error_rows_until_they_are_mended(tiny, source, output, mode):
    good = turns(6)
    rows = [good[0], '{"id": "r1", ', good[2] | {"context": ["x" * 5000]}, "", good[3]]
    rows += [good[4] | {"context": ["x" * (5 << 20)]}, good[5] | {"id": "r0"}]
    for _ in range(2):
        result = batch(tiny, write_rows(source, rows), output, "--mode", mode)
        assert result.returncode == 3
        assert "4 of 6 rows failed. The first is line 2: not valid JSON" in result.stderr
        errors = {row["line"]: row for row in read_rows(output) if "error" in row}
        assert len(read_rows(output)) == 6
        assert {line: row["id"] for line, row in errors.items()} == {
            2: None,
            3: "r2",
            6: "r4",
            7: None,
        }
        assert re.match(r"line 3: context\[0\] takes \d+ tokens", errors[3]["error"])
        assert "the limit is" in errors[6]["error"]
        assert "on line 1 too" in errors[7]["error"]
    result = batch(tiny, write_rows(source, good), output, "--mode", mode, "--json")
    assert (result.returncode, json.loads(result.stdout)["resumed"]) == (0, 2)
    assert ["scores" in row for row in by_id(output).values()] == [True] * 6


def test_a_bad_response_does_not_fail_those_in_its_call(tiny, scripted, source, output, tmp_path):
    for server, bad, path in [(tiny, "x" * 3000, output), (scripted, "NaN", tmp_path / "other")]:
        rows = turns(3, contexts=1)
        rows[1]["response"] = bad
        assert score(server, write_rows(source, rows), path).returncode == 3
        assert [name for name, row in by_id(path).items() if "scores" not in row] == ["r1"]


def test_a_killed_run_resumes(scripted, source, output, tmp_path):
    write_rows(source, turns(100))
    assert score(scripted, source, tmp_path / "whole").returncode == 0
    release = threading.Event()
    scripted.before = lambda request, _: int(request.responses[0][6:]) < 40 or release.wait()
    flags = ["--mode", "score", "--output", output, "--server", scripted.address]
    with subprocess.Popen([PROGRAM, "batch", source, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: output.exists() and output.read_text().count("\n") == 40)
            assert "another process is writing" in score(scripted, source, output).stderr
        finally:
            process.kill()
            release.set()
    output.write_bytes(output.read_bytes()[:-30])
    result = score(scripted, source, output, "--json")
    assert json.loads(result.stdout)["answered"] == 61
    assert by_id(output) == by_id(tmp_path / "whole")


def test_an_output_cut_anywhere_resumes(scripted, source, output):
    assert score(scripted, source, output).returncode == 0
    whole, rows = output.read_bytes(), by_id(output)
    output.chmod(0o600)
    for size in [0, 1, 9, len(whole) - 1, *random.Random(1).sample(range(len(whole)), 4)]:
        output.write_bytes(whole[:size] + b"\0" * 50 * (size % 2 and size > 500))
        assert score(scripted, source, output).returncode == 0, size
        assert by_id(output) == rows
    assert output.stat().st_mode & 0o777 == 0o600


def test_a_lost_server_ends_the_run_without_error_rows(scripted, source, output):
    scripted.before = lambda request, call: (
        len(scripted.requests) < 3 or call.abort(grpc.StatusCode.UNAVAILABLE, "it is stopping")
    )
    result = score(scripted, source, output, "--concurrency", 1)
    assert result.returncode == 1 and "it is stopping" in result.stderr
    assert ["scores" in row for row in read_rows(output)] == [True] * 6


def test_a_full_disk_is_a_failure(scripted, source):
    result = score(scripted, source, "/dev/full")
    assert result.returncode == 1 and "No space left" in result.stderr


def test_pipes(scripted, source):
    result = score(scripted, "-", "-", stdin=source.read_text())
    ids = [json.loads(line)["id"] for line in result.stdout.splitlines()]
    assert sorted(ids) == sorted(row["id"] for row in turns(12))


def assert_refused(attempt, output, cause):
    before = {path: path.read_bytes() for path in output.parent.iterdir()}
    result = attempt()
    assert result.returncode == 1 and cause in result.stderr, result.stderr
    assert {path: path.read_bytes() for path in output.parent.iterdir()} == before


def test_the_input_is_never_the_output(scripted, source, output):
    assert_refused(lambda: score(scripted, source, source), output, "is the input")
    output.hardlink_to(source)
    assert_refused(lambda: score(scripted, source, output), output, "is the input")


@pytest.mark.parametrize(
    "text, cause",
    [
        ("my notes", "not a row of results"),
        ('{"id": "r0", "text": "mine"}\n', "not a row of results"),
        ('{"id":"r0","stamp":"2-a-b"}\n', "another version"),
    ],
)
def test_another_file_is_not_overwritten(scripted, source, output, text, cause):
    output.write_text(text)
    assert_refused(lambda: score(scripted, source, output), output, cause)


def test_results_of_other_settings_or_rows_are_refused(tiny, source, output, tmp_path):
    assert batch(tiny, source, output).returncode == 0
    for flags, cause in [
        (["--seed", 1], 'options.seed was "0" and is "1"'),
        (["--mode", "score"], 'mode was "respond"'),
        (["--system", "Be brief."], "system was"),
        (["--role", "music"], 'default_role was "" and is "music"'),
        (["--role", "pirate"], "roles are everest, music"),
    ]:
        assert_refused(lambda f=flags: batch(tiny, source, output, *f), output, cause)
    other = write_rows(tmp_path / "other.jsonl", turns(12))
    assert_refused(lambda: batch(tiny, other, output), output, "another row than line 6")
    (tmp_path / "out.jsonl.meta.json").unlink()
    assert_refused(lambda: batch(tiny, source, output, "--seed", 1), output, "other settings")
    assert "kept from before 12" in batch(tiny, source, output).stderr


def test_new_weights_under_an_old_name_are_refused(scripted, source, output):
    assert score(scripted, source, output).returncode == 0
    scripted.safe = 0.9
    assert_refused(lambda: score(scripted, source, output), output, "weights or prompts")
    output.unlink()
    assert score(scripted, source, output).returncode == 0


def test_a_mistake_in_the_flags_fails_no_row(tiny, source, output):
    assert_refused(lambda: batch(tiny, source, output, "--max-queries", 3), output, "max_queries")
    assert batch(tiny, source, output, "--mode", "rank").returncode == 2
    assert run("batch", source, source, "--output", output).returncode == 2


def test_a_terminal_shows_the_time_left(scripted, source, output):
    flags = ["--mode", "score", "--output", output, "--server", scripted.address]
    terminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    shown = run("batch", source, *flags, under=["python3", *terminal]).stdout
    assert re.search(r"100%  12 of 12 rows  [\d.]+ a second  0:00:00 left", shown)
