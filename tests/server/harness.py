"""Runs the built `repartee` program, and calls it with a client generated from the proto."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("REPARTEE_BIN", ROOT / "build/bin")) / "repartee"
TINY = "random:lamda-tiny"
PATIENCE = 120  # Seconds. It only turns a hang into a failure.

# grpcio-tools compiles these as they are imported.
sys.path.append(str(ROOT / "proto"))
messages = grpc.protos("repartee/v1/dialog.proto")
services = grpc.services("repartee/v1/service.proto")


def run(*arguments: Any, stdin: str | bytes = "", **options: Any) -> subprocess.CompletedProcess:
    result = subprocess.run(
        [*options.pop("under", []), PROGRAM, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=PATIENCE,
        **options,
    )
    return subprocess.CompletedProcess(
        result.args, result.returncode, result.stdout.decode(), result.stderr.decode()
    )


def run_json(*arguments: Any, **options: Any) -> Any:
    """The one JSON object that a successful command prints."""
    result = run(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


class Server:
    """A `repartee serve` process that is listening, and may still be loading."""

    def __init__(self, process: subprocess.Popen, log: Path) -> None:
        self.process = process
        self.log = log.read_text
        wait_for(lambda: "; loading" in self.log() or process.poll() is not None)
        assert process.poll() is None, self.log()
        self.address = self.log().split("Listening on ")[1].split(";")[0]
        self.channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])
        self.stub = services.ReparteeStub(self.channel)
        self.health = health_pb2_grpc.HealthStub(self.channel)

    def wait_until_ready(self) -> Any:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        assert line, self.log()
        return json.loads(line)

    def watch_health(self) -> Iterator[str]:
        answers = self.health.Watch(health_pb2.HealthCheckRequest(), timeout=PATIENCE)
        return (health_pb2.HealthCheckResponse.ServingStatus.Name(a.status) for a in answers)

    def respond(self, *context: str, **options: Any) -> Any:
        request = messages.RespondRequest(context=context, options=options)
        return self.stub.Respond(request, timeout=PATIENCE)


@contextlib.contextmanager
def serve(*arguments: Any, ready: bool = True, **options: Any) -> Iterator[Server]:
    command = [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--json", *map(str, arguments)]
    with (
        tempfile.NamedTemporaryFile("a") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **options) as process,
    ):
        try:
            server = Server(process, Path(log.name))
            if ready:
                server.wait_until_ready()
            with server.channel:
                yield server
        finally:
            process.kill()
