"""`repartee serve`, called by gRPC's own Python clients."""

import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.server.harness import (
    PATIENCE,
    PROGRAM,
    ROOT,
    TINY,
    descendants,
    is_running,
    messages,
    run,
    serve,
    wait_for,
)

SERVICE = "repartee.v1.Repartee"


@pytest.fixture(scope="module")
def server():
    with serve("--model", TINY, "--max-tokens", 8) as running:
        yield running


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code().name, raised.value.details()


def start_long_turn(server, candidates=8):
    options = {"candidates": candidates, "max_tokens": 512, "seed": 1}
    request = messages.RespondRequest(context=["Hi"], options=options)
    events = server.stub.RespondStream(request, timeout=PATIENCE)
    assert next(events).stage == messages.SAMPLING
    return events


def test_health_and_model_info(server):
    for service in ("", SERVICE):
        answer = server.health.Check(health_pb2.HealthCheckRequest(service=service))
        assert answer.status == answer.SERVING
    info = server.stub.GetModelInfo(messages.ModelInfoRequest())
    assert (info.model, info.family, info.tensor_parallel) == (TINY, "lamda", 1)
    assert (info.defaults.candidates, info.defaults.max_tokens) == (16, 8)
    assert info.device in server.log()


def test_a_client_can_be_built_from_reflection_alone(server):
    database = ProtoReflectionDescriptorDatabase(server.channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    for service in database.get_services():
        assert database.FindFileContainingSymbol(service).service
    file = descriptor_pool.DescriptorPool(database).FindFileContainingSymbol(SERVICE)
    method = file.services_by_name["Repartee"].methods_by_name["Score"]
    request = message_factory.GetMessageClass(method.input_type)(context=["Hi"], responses=["Yo"])
    answer = server.channel.unary_unary(f"/{SERVICE}/Score")(request.SerializeToString())
    [result] = message_factory.GetMessageClass(method.output_type).FromString(answer).results
    assert result.tokens == 2 and result.log_likelihood < 0


@pytest.mark.parametrize(
    "context, options, field",
    [
        ([], {}, "context"),
        (["PRIVATE " * 1000], {}, "2048"),
        (["PRIVATE"], {"candidates": 0}, "candidates"),
        (["PRIVATE"], {"temperature": float("nan")}, "temperature"),
    ],
)
def test_bad_input_is_named_and_the_server_carries_on(server, context, options, field):
    code, details = failure(server.respond, *context, **options)
    assert code == "INVALID_ARGUMENT" and field in details
    assert len(server.respond("PRIVATE").candidates) == 16
    assert "PRIVATE" not in server.log()


def test_a_request_over_the_size_limit_is_refused(server):
    assert failure(server.respond, "a" * (4 << 20))[0] == "RESOURCE_EXHAUSTED"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_taken_port_is_an_error(server, host):
    address = server.address.replace("127.0.0.1", host)
    result = run("serve", "--model", TINY, "--listen", address)
    assert result.returncode == 1 and f"cannot listen on {address}" in result.stderr


def test_the_documented_example_runs(server, tmp_path):
    manual = (ROOT / "docs/api.md").read_text()
    [generate] = re.findall(r"^python (-m grpc_tools.*)$", manual, re.MULTILINE)
    [example] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "proto").symlink_to(ROOT / "proto")
    subprocess.run(f"{sys.executable} {generate}", shell=True, cwd=tmp_path, check=True)
    program = [sys.executable, "-c", example.replace("127.0.0.1:50051", server.address)]
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name}
    assert subprocess.check_output(program, cwd=tmp_path, env=environment, timeout=PATIENCE)


def test_sigterm_finishes_running_turns_and_refuses_new_ones():
    with serve("--model", TINY) as server:
        health = server.watch_health()  # It stays open, as an idle stream.
        assert next(health) == "SERVING"
        turns = [start_long_turn(server) for _ in range(3)]
        server.process.terminate()
        assert next(health) == "NOT_SERVING"
        assert failure(server.respond, "Hi")[0] == "UNAVAILABLE"
        for events in turns:
            assert len(list(events)[-1].reply.candidates) == 8
        assert server.process.wait(PATIENCE) == 0
        assert "Draining 0" not in server.log()


def test_a_second_signal_ends_the_drain():
    with serve("--model", "random:smollm2-135m", "--threads", 1) as server:
        events = start_long_turn(server)
        server.process.terminate()
        wait_for(lambda: "Draining 1 calls" in server.log())
        server.process.send_signal(signal.SIGINT)
        assert failure(list, events) == ("UNAVAILABLE", "the server is stopping")
        assert server.process.wait(PATIENCE) == 0


def test_sigterm_during_a_download(tmp_path):
    (tmp_path / "hf").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "hf").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HF_HOME": str(tmp_path)}
    with serve("--model", "some/model", ready=False, env=environment) as server:
        [download] = wait_for(lambda: descendants(server.process.pid))
        assert next(server.watch_health()) == "NOT_SERVING"
        assert failure(server.respond, "Hi") == ("UNAVAILABLE", "the model is still loading")
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        wait_for(lambda: not is_running(download))


def test_offline_with_a_full_cache_opens_no_connection(checkpoint, tmp_path):
    repository = tmp_path / "hub/models--some--model"
    shutil.copytree(checkpoint, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    subprocess.run(["chmod", "-R", "a-w", repository], check=True)
    before = set(tmp_path.rglob("*"))
    with socket.create_server(("127.0.0.1", 0)) as hub:
        environment = {
            "PATH": os.environ["PATH"],
            "HF_HOME": str(tmp_path),
            "HF_HUB_OFFLINE": "1",
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
        }
        with serve("--model", "some/model", env=environment) as server:
            assert server.respond("Hi", max_tokens=4).text
        assert "HF_HUB_OFFLINE" in run("chat", "--model", "other/model", env=environment).stderr
        assert not select.select([hub], [], [], 0)[0]
    assert set(tmp_path.rglob("*")) == before


def test_two_ranks_serve_and_stop_cleanly():
    with serve("--model", TINY, "--tensor-parallel", 2) as server:
        others = descendants(server.process.pid)
        assert len(server.respond("Hi", max_tokens=4).candidates) == 16
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        wait_for(lambda: not any(map(is_running, others)))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_rank_ends_calls_health_and_the_process(fault, tmp_path):
    config = tmp_path / "ranks.txtpb"
    config.write_text("tensor_parallel: 2\nwatchdog_seconds: 3\n")
    with serve("--model", TINY, "--config", config) as server:
        others = descendants(server.process.pid)
        [rank] = [pid for pid in others if Path(f"/proc/{pid}/exe").samefile(PROGRAM)]
        health = server.watch_health()
        assert next(health) == "SERVING"
        events = start_long_turn(server, candidates=128)
        os.kill(rank, fault)
        assert failure(list, events)[0] == "UNAVAILABLE"
        assert next(health) == "NOT_SERVING"
        assert server.process.wait(PATIENCE) != 0
        wait_for(lambda: not any(map(is_running, others)))
