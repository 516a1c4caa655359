"""Finding a model by id, with the real `hf` client and a mock of the Hub on loopback."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlparse

import pytest

from tests.model.logit_error import run_logit_error

FIXTURES = Path(__file__).parent.parent / "fixtures/models"
MODEL = "example/tiny"
COMMIT = "0123456789" * 4
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        files, path = self.server.files, urlparse(self.path).path
        self.server.requests.append((self.command, path))
        digests = {name: hashlib.sha1(body).hexdigest() for name, body in files.items()}
        name = path.split("/", 5)[-1]
        body = None
        if path.startswith(f"/api/models/{MODEL}/tree/"):
            tree = [
                {"type": "file", "path": name, "size": len(body), "oid": digests[name]}
                for name, body in files.items()
            ]
            body = json.dumps(tree).encode()
        elif path.startswith(f"/api/models/{MODEL}"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": MODEL, "sha": COMMIT, "siblings": siblings}).encode()
        elif path.startswith(f"/{MODEL}/resolve/"):
            body = files.get(name)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{digests.get(name, "")}"')
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.files = {path.name: path.read_bytes() for path in (FIXTURES / "llama").iterdir()}
        self.files |= {"tokenizer.json": b"{}", "generation_config.json": b"{ }"}
        self.files |= {"pytorch_model.bin": b"unwanted", "onnx/config.json": b"unwanted too"}
        self.cache = home / ".cache/huggingface/hub"
        self.snapshot = self.cache / "models--example--tiny/snapshots" / COMMIT
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        }

    def load(self, model=MODEL, **env):
        self.requests.clear()
        return run_logit_error(model, FIXTURES / "llama/reference.safetensors", env=self.env | env)

    def assert_loads(self, **env):
        result = self.load(**env)
        assert result.returncode == 0, result.stderr
        assert float(result.stdout) < 1e-4  # So the client wrote nothing there.

    def downloads(self):
        fetched = [path for verb, path in self.requests if verb == "GET" and "/resolve/" in path]
        return sorted(path.split("/", 5)[-1] for path in fetched)

    def fill(self, cache):
        repository = cache / "models--example--tiny"
        snapshot = shutil.copytree(FIXTURES / "llama", repository / "snapshots" / COMMIT)
        (snapshot / "tokenizer.json").write_text("{}")
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(COMMIT)


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_fetches_only_what_is_needed_and_only_once(hub):
    hub.assert_loads()
    small = ["config.json", "generation_config.json", "model.safetensors.index.json"]
    assert hub.downloads() == sorted([*small, *SHARDS, "tokenizer.json"])
    hub.assert_loads()
    assert hub.requests == []

    # As an interrupted download leaves it.
    lost = ["generation_config.json", SHARDS[1]]
    for name in lost:
        (hub.snapshot / name).resolve().unlink()
    hub.assert_loads()
    assert hub.downloads() == lost


def test_fetches_no_weights_for_a_model_that_cannot_run(hub):
    hub.files["config.json"] = b'{"model_type": "mamba"}'
    assert "mamba" in hub.load().stderr
    assert not set(SHARDS) & set(hub.downloads())


def test_says_when_a_model_has_no_safetensors(hub):
    hub.files = {name: body for name, body in hub.files.items() if "safetensors" not in name}
    assert "has no model.safetensors" in hub.load().stderr


def test_says_when_the_client_fails_or_is_absent(hub, tmp_path):
    assert "`hf download` failed" in hub.load("example/absent").stderr
    assert "install huggingface_hub" in hub.load(PATH=str(tmp_path)).stderr


@pytest.mark.parametrize(
    "offline", [{"HF_HUB_OFFLINE": "1"}, {"HF_HUB_OFFLINE": "yes"}, {"TRANSFORMERS_OFFLINE": "1"}]
)
def test_offline_opens_no_connection(hub, offline):
    hub.fill(hub.cache)
    for path in hub.cache.rglob("*"):
        path.chmod(0o555)
    hub.assert_loads(**offline)
    assert hub.requests == []

    for path in hub.cache.rglob("*"):
        path.chmod(0o755)
    (hub.snapshot / SHARDS[0]).unlink()
    message = hub.load(**offline).stderr
    assert SHARDS[0] in message and "HF_HUB_OFFLINE" in message
    assert hub.requests == []


@pytest.mark.parametrize(
    ("cache", "env"),
    [
        ("x/huggingface/hub", {"XDG_CACHE_HOME": "~/x"}),
        ("h/hub", {"XDG_CACHE_HOME": "~/x", "HF_HOME": "$HOME/h"}),
        ("old", {"HF_HOME": "~/h", "HUGGINGFACE_HUB_CACHE": "${HOME}/old"}),
        ("a b", {"HUGGINGFACE_HUB_CACHE": "~/old", "HF_HUB_CACHE": "~/a b"}),
    ],
)
def test_finds_the_cache_where_huggingface_hub_does(hub, tmp_path, cache, env):
    hub.fill(tmp_path / cache)
    hub.assert_loads(HF_HUB_OFFLINE="1", **env)
