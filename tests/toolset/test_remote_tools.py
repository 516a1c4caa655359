"""An operator's gRPC tool and SearXNG, against stand-ins on loopback."""

import contextlib
import gzip
import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import grpc
import pytest

from tests.server.harness import PATIENCE, ROOT, TINY, messages, run, run_json, serve

tool_messages, tool_services = grpc.protos_and_services("repartee/v1/tool.proto")

PAGE = {"url": "https://example.com/k2", "title": "K2", "content": "A peak", "engine": "example"}
FOUND = {"tool": "retrieval", "text": "A peak", "title": "K2", "url": "https://example.com/k2"}


def ask(tmp_path, config, query="1+1"):
    (tmp_path / "tools.txtpb").write_text(f"docs: 'none' {config}")
    return run_json("tool", query, "--config", tmp_path / "tools.txtpb")


def assert_only_the_calculator_answered(report, cause):
    assert [result["text"] for result in report["results"]] == ["2"]
    [error] = report["errors"]
    assert cause in error


@contextlib.contextmanager
def own_tool(servicer):
    server = grpc.server(ThreadPoolExecutor(2))
    tool_services.add_ToolServiceServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"name: 'stock' address: '127.0.0.1:{port}'"
    finally:
        server.stop(0).wait()


def answering(query):
    return type("Tool", (), {"Query": staticmethod(query)})


def hang(request, call):
    ended = threading.Event()
    if call.add_callback(ended.set):
        ended.wait(PATIENCE)
    return tool_messages.QueryReply()


@contextlib.contextmanager
def searxng(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            targets.append(self.path)
            with contextlib.suppress(ConnectionError):
                answer(self)

        def log_message(self, *arguments):
            pass

    targets = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", targets
        finally:
            server.shutdown()


def sending(body, status=200, **headers):
    def answer(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    return answer


def trickle(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nServer: ")
    while not threading.Event().wait(0.05):
        handler.wfile.write(b"x")


def test_the_manuals_own_tool_answers(tmp_path):
    [code] = re.findall(
        r"```python\n(.*?)\nserver = ", (ROOT / "docs/remote-tools.md").read_text(), re.S
    )
    scope = {"tool_pb2": tool_messages, "tool_pb2_grpc": tool_services}
    exec(re.sub("from repartee.*", "", code), scope)
    with own_tool(scope["Stock"]()) as tool:
        report = ask(tmp_path, f"remote_tools {{ {tool} }}", "stock of bolts")
    assert report["results"] == [{"tool": "stock", "text": "240", "title": "", "url": ""}]


def test_a_tools_results_are_few_short_and_on_one_line(tmp_path):
    results = [{"text": " "}, {"text": "x", "url": "u" * 5000}]
    results += [{"text": "a\n\x1b[1mb " + "é" * 400, "title": "t" * 300, "url": "u"}] * 9
    with own_tool(answering(lambda *_: tool_messages.QueryReply(results=results))) as tool:
        report = ask(tmp_path, f"remote_tools {{ {tool} }}")
    kept = {"tool": "stock", "text": "a b " + "é" * 298, "title": "t" * 200, "url": "u"}
    assert report["results"][1:] == [kept] * 5


@pytest.mark.parametrize(
    ("query", "timeout", "cause"),
    [
        (lambda _, call: call.abort(grpc.StatusCode.INTERNAL, "broken"), 60, "stock: broken"),
        (lambda *_: tool_messages.QueryReply(results=[{"text": "x" * 2**20}]), 60, "larger"),
        (hang, 0.2, "Deadline"),
    ],
)
def test_a_tool_that_fails_adds_nothing(tmp_path, query, timeout, cause):
    with own_tool(answering(query)) as tool:
        report = ask(tmp_path, f"remote_tools {{ {tool} timeout_seconds: {timeout} }}")
    assert_only_the_calculator_answered(report, cause)


def test_a_server_starts_and_lists_tools_that_are_down(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        config = f"remote_tools {{ name: 'stock' address: '{address}' }} "
        report = ask(tmp_path, config + f"searxng {{ url: 'http://{address}' }}")
        with serve("--model", TINY, "--config", tmp_path / "tools.txtpb") as server:
            tools = server.stub.GetModelInfo(messages.ModelInfoRequest()).tools
    assert [error.split(":")[0] for error in report["errors"]] == ["stock", "retrieval"]
    assert tools[-2:] == ["stock", "retrieval"]


def test_searxng_gets_the_query_as_text(tmp_path):
    others = [7, {"url": "magnet:?x", "content": "x"}, {**PAGE, "content": None}]
    with searxng(sending({"query": "", "results": [*others, PAGE], "answers": []})) as (url, seen):
        query = "C++ & é&format=csv#x 50%25 'a'\r\nHost: !!g :fr <3 at 9:30!"
        report = ask(tmp_path, f"searxng {{ url: '{url}/web/' }}", query)
        assert run_json("tool", "k2", "--searxng", url + "/search")["results"][-1] == FOUND
    assert report["results"] == [FOUND]
    assert [urlsplit(target).path for target in seen] == ["/web/search", "/search"]
    assert parse_qs(urlsplit(seen[0]).query) == {
        "q": ["C++ & é&format=csv#x 50%25 'a' Host: g fr 3 at 9:30!"],
        "format": ["json"],
        "safesearch": ["2"],
    }


@pytest.mark.parametrize(
    ("answer", "timeout", "cause"),
    [
        (sending(b"", 403), 60, "search.formats"),
        (sending(b"", 302, Location="/elsewhere"), 60, "302"),
        (sending(b"<html>"), 60, "not JSON"),
        (sending(b"[" * 400_000 + b"]" * 400_000), 60, "not JSON"),
        (sending(b" " * 2**21), 60, "bytes long"),
        (sending(gzip.compress(b" " * 2**21), Content_Encoding="gzip"), 60, "bytes long"),
        (trickle, 0.5, "too long"),
    ],
)
def test_a_searxng_that_fails_adds_nothing(tmp_path, answer, timeout, cause):
    with searxng(answer) as (url, seen):
        report = ask(tmp_path, f"searxng {{ url: '{url}' timeout_seconds: {timeout} }}")
    assert_only_the_calculator_answered(report, cause)
    assert len(seen) <= 1


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("searxng { url: '127.0.0.1' }", "searxng: url must"),
        ("remote_tools { name: 'a' }", "remote_tools[0]: a tool needs"),
        ("remote_tools { name: 'a' address: 'unix:absent' timeout_seconds: 0 }", "timeout_seconds"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, config, cause):
    (tmp_path / "tools.txtpb").write_text(config)
    result = run("tool", "1+1", "--config", "tools.txtpb", cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr
