"""Tensor parallelism through the `repartee` program, with a process for each rank."""

import concurrent.futures
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import grpc
import pytest

from tests.ranks.two_hosts import MPIRUN, two_hosts
from tests.server.harness import (
    PATIENCE,
    PROGRAM,
    ROOT,
    TINY,
    descendants,
    is_running,
    run,
    run_json,
    serve,
    wait_for,
)
from tests.server.test_chat import on_terminal
from tests.server.test_serve import start_long_turn

TEXT = "The ranks each hold a quarter of the heads, and add up what they find. " * 6
EXACT = ("--device", "cpu", "--weights", "f32")
PERPLEXITY = ("perplexity", "--model", TINY, *EXACT)


def followers_of(pid):
    return [each for each in descendants(pid) if Path(f"/proc/{each}/exe").samefile(PROGRAM)]


def wait_until_gone(pids):
    wait_for(lambda: not any(map(is_running, pids)))


@pytest.fixture(scope="module")
def likelihood():
    return pytest.approx(run_json(*PERPLEXITY, stdin=TEXT)["log_likelihood"], rel=1e-6)


@pytest.fixture
def quick_watchdog(tmp_path):
    config = tmp_path / "config.txtpb"
    config.write_text("watchdog_seconds: 3\n")
    return ("--model", TINY, *EXACT, "--config", config)


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_agree_on_likelihood(likelihood, ranks):
    report = run_json(*PERPLEXITY, "--tensor-parallel", ranks, stdin=TEXT)
    assert report["log_likelihood"] == likelihood


def test_ranks_agree_on_a_turn_and_stop_cleanly():
    def candidates(server, seed=11):
        reply = server.respond(TEXT, seed=seed, max_tokens=8, max_queries=0)
        return [(each.tokens, each.log_likelihood, each.scores.safe) for each in reply.candidates]

    turns = {}
    for ranks in (1, 2, 4):
        with serve("--model", TINY, *EXACT, "--tensor-parallel", ranks) as server:
            family = descendants(server.process.pid)
            assert len(followers_of(server.process.pid)) == ranks - 1
            assert ranks > 1 or not family
            turns[ranks] = candidates(server)
            with concurrent.futures.ThreadPoolExecutor() as pool:
                loaded = list(pool.map(candidates, [server] * 4, [1, 2, 11, 3]))
            assert loaded[2] == turns[ranks], "the same bits, warm and under load"
            server.process.terminate()
            assert server.process.wait(PATIENCE) == 0, server.log()
            wait_until_gone(family)
    assert len(turns[1]) == 16
    for ranks in (2, 4):
        assert turns[ranks] == [pytest.approx(each, rel=1e-4) for each in turns[1]]


def test_mpirun_sets_the_count(likelihood):
    under = [*MPIRUN, "-np", "2"]
    assert run_json(*PERPLEXITY, stdin=TEXT, under=under)["log_likelihood"] == likelihood
    result = run(*PERPLEXITY, "--tensor-parallel", 4, stdin=TEXT, under=under)
    assert result.returncode != 0 and "mpirun started 2" in result.stderr


def test_two_hosts(likelihood, tmp_path):
    with two_hosts(tmp_path) as (mpirun, first_host):
        assert run_json(*PERPLEXITY, stdin=TEXT, under=mpirun)["log_likelihood"] == likelihood
        traffic = subprocess.check_output([*first_host, "grep", "wire", "/proc/net/dev"], text=True)
    # Rank 1's part of each token's sums: the embedding's, and two in the first layer.
    assert int(traffic.split()[1]) > len(TEXT) * 3 * 128 * 4


def test_a_count_that_does_not_divide_the_model_names_those_that_do():
    result = run(*PERPLEXITY, "--tensor-parallel", 3, stdin=TEXT)
    assert result.returncode == 1 and "1, 2" in result.stderr


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_load_error_on_any_rank_is_reported(tmp_path, damaged):
    for rank in "01":
        shutil.copytree(ROOT / "tests/fixtures/models/lamda", tmp_path / rank / "model")
    os.truncate(tmp_path / f"{damaged}/model/model.safetensors", 5000)
    rank_0 = ["-np", "1", "-wdir", tmp_path / "0", PROGRAM, "bench", "--model", "./model"]
    rank_1 = ["-np", "1", "-wdir", tmp_path / "1"]
    result = run(under=[*MPIRUN, *rank_0, ":", *rank_1])
    assert result.returncode != 0
    complaint = next(line for line in result.stderr.splitlines() if line.startswith("repartee:"))
    assert "model.safetensors" in complaint and ("rank 1: " in complaint) == (damaged == 1)


def test_rank_0_keeps_the_terminal():
    chat = ("chat", "--model", TINY, "--max-tokens", "4", "--explain", "--tensor-parallel", "2")
    with on_terminal(*chat) as (terminal, process):
        terminal.enter("Hello\r", "sampling")
        family = descendants(process.pid)
        terminal.enter("\x04", "\n")
        assert process.wait(PATIENCE) == 0
        wait_until_gone(family)


def test_idle_ranks_sleep_and_outlast_the_watchdog(quick_watchdog):
    def cpu_seconds(pid):
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    with serve(*quick_watchdog, "--tensor-parallel", 2) as server:
        ranks = [server.process.pid, *followers_of(server.process.pid)]
        before = sum(map(cpu_seconds, ranks))
        time.sleep(4)
        assert sum(map(cpu_seconds, ranks)) - before < 0.2
        assert server.respond("Hi", max_tokens=2).candidates


@pytest.mark.skipif(not shutil.which("ss"), reason="needs the `ss` command of iproute2")
def test_ranks_on_one_host_listen_only_on_loopback():
    with serve("--model", TINY, *EXACT, "--tensor-parallel", 2) as server:
        if "pidfd_getfd" in server.log():
            pytest.skip("this process may not trace its children")
        marks = [f"pid={pid}," for pid in (server.process.pid, *descendants(server.process.pid))]
        lines = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    addresses = [line.split()[3] for line in lines if any(mark in line for mark in marks)]
    assert len(addresses) > 3
    assert all("%lo:" in each or "127.0.0.1" in each for each in addresses), addresses


def assert_ends_unavailable(events):
    with pytest.raises(grpc.RpcError) as raised:
        list(events)
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE


FAULTS = pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "pause"])


@FAULTS
@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_a_lost_follower_ends_the_server(quick_watchdog, fault, busy):
    with serve(*quick_watchdog, "--tensor-parallel", 2) as server:
        family = descendants(server.process.pid)
        (follower,) = followers_of(server.process.pid)
        health = server.watch_health()
        assert next(health) == "SERVING"
        events = start_long_turn(server, 64) if busy else None
        os.kill(follower, fault)
        if busy:
            assert_ends_unavailable(events)
        assert next(health) == "NOT_SERVING"
        assert server.process.wait(PATIENCE) == 1
        assert "rank 1" in server.log()
        wait_until_gone(family)


@FAULTS
def test_a_lost_rank_0_leaves_no_process(quick_watchdog, fault):
    with serve(*quick_watchdog, "--tensor-parallel", 2) as server:
        family = descendants(server.process.pid)
        events = start_long_turn(server, 64)
        server.process.send_signal(fault)
        assert_ends_unavailable(events)
        assert server.process.wait(PATIENCE) != 0
        wait_until_gone(family)


@FAULTS
@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_rank_ends_mpirun(quick_watchdog, fault, lost):
    command = [*MPIRUN, "-np", "2", PROGRAM, "serve", "--listen", "127.0.0.1:0", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *quick_watchdog], text=True, **pipes) as mpirun:
        try:
            assert mpirun.stdout.readline()
            ranks = followers_of(mpirun.pid)
            mark = f"OMPI_COMM_WORLD_RANK={lost}".encode()
            (victim,) = (pid for pid in ranks if mark in Path(f"/proc/{pid}/environ").read_bytes())
            os.kill(victim, fault)
            log = mpirun.communicate(timeout=PATIENCE)[1]
        finally:
            mpirun.terminate()
    assert mpirun.returncode != 0
    assert fault == signal.SIGKILL or f"rank {lost} has not answered" in log
    wait_until_gone(ranks)
