"""A stand-in for the service, and helpers for files of rows."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import text_format

from tests.server.harness import ROOT, messages, run, services

CHECK = ["Fine, thanks."]  # What every job has scored first.
DEFAULTS = text_format.Parse(
    (ROOT / "configs/defaults.txtpb").read_text(), grpc.protos("repartee/v1/config.proto").Config()
)


class Scripted(services.ReparteeServicer):
    """Keeps the requests for rows, and lets a test act before each is answered."""

    def __init__(self):
        self.address = ""
        self.requests = []
        self.before = lambda request, call: None
        self.safe = 0.5

    def GetModelInfo(self, request, call):
        options = DEFAULTS.dialog.options
        return messages.ModelInfo(model="scripted", discriminator="NATIVE", defaults=options)

    def Score(self, request, call):
        if request.responses != CHECK:
            self.requests.append(request)
            self.before(request, call)
        results = [
            {"scores": {"safe": self.safe}, "tokens": len(text), "error": "NaN" * (text == "NaN")}
            for text in request.responses
        ]
        return messages.ScoreReply(results=results)

    def scored(self):
        return [(list(r.context), text) for r in self.requests for text in r.responses]


@contextlib.contextmanager
def scripted_server():
    scripted = Scripted()
    server = grpc.server(ThreadPoolExecutor(40))
    services.add_ReparteeServicer_to_server(scripted, server)
    scripted.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield scripted
    finally:
        server.stop(0).wait()


def write_rows(path, rows):
    path.write_text("".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def by_id(path):
    rows = read_rows(path)
    assert len({row["id"] for row in rows}) == len(rows), "an id is there twice"
    return {row["id"]: row for row in rows}


def batch(server, source, output, *flags, **options):
    return run("batch", source, "--output", output, "--server", server.address, *flags, **options)


def score(server, source, output, *flags, **options):
    return batch(server, source, output, "--mode", "score", *flags, **options)
