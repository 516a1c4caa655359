"""`repartee chat`, with its own server and against a scripted one."""

import contextlib
import json
import os
import select
import subprocess
import termios
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.server.harness import (
    PATIENCE,
    PROGRAM,
    TINY,
    messages,
    run,
    run_json,
    serve,
    services,
    wait_for,
)

ESCAPES = "a\x1b]0;title\x07b\x9b2Jc\rd\x08e"


class ScriptedService(services.ReparteeServicer):
    """Answers in capitals. Some messages make it hang, fail or send terminal escapes."""

    def __init__(self):
        self.requests = []
        self.cancelled = threading.Event()

    def histories(self):
        return [[message.content for message in request.messages] for request in self.requests]

    def GetModelInfo(self, request, context):
        return messages.ModelInfo(model=ESCAPES, discriminator="NATIVE")

    def RespondStream(self, request, context):
        self.requests.append(request)
        said = request.messages[-1].content
        yield messages.RespondEvent(stage="SAMPLING")
        if said == "hang":
            context.add_callback(self.cancelled.set)
            self.cancelled.wait(PATIENCE)
        elif said == "fail":
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no good " + ESCAPES)
        elif said == "escape":
            reply = messages.Reply(
                text=ESCAPES,
                candidates=[{"text": ESCAPES}],
                research=[{"query": ESCAPES, "results": [{"text": ESCAPES}]}],
                citations=[{"url": ESCAPES, "title": ESCAPES}],
            )
            yield messages.RespondEvent(reply=reply)
        else:
            yield messages.RespondEvent(reply={"text": said.upper()})


@pytest.fixture
def service():
    scripted = ScriptedService()
    server = grpc.server(ThreadPoolExecutor(2))
    services.add_ReparteeServicer_to_server(scripted, server)
    scripted.chat = ["chat", "--server", f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"]
    server.start()
    yield scripted
    server.stop(0)


def test_json_has_the_documented_fields_and_zero_values(checkpoint):
    flags = ["--once", "Hi", "--seed", 0, "--candidates", 3, "--max-tokens", 5]
    reply = run_json("chat", "--model", checkpoint, *flags)
    assert {"text", "outcome", "scores", "candidates", "research", "citations"} <= reply.keys()
    assert reply["scores"].keys() == {"safe", "sensible", "specific", "interesting"}
    assert (reply["seed"], reply["dropped_turns"], len(reply["candidates"])) == ("0", 0, 3)
    for candidate in reply["candidates"]:
        assert {"scores", "filtered", "chosen"} <= candidate.keys()
        assert ("text" in candidate) != candidate["filtered"]


def test_its_own_server_answers_as_a_separate_one_does():
    turn = ["chat", "--once", "Hi", "--seed", 11, "--max-tokens", 8]
    with serve("--model", TINY) as server:
        separate = run_json(*turn, "--server", server.address)
    own = run_json(*turn, "--model", TINY)
    del own["timing"], separate["timing"]
    assert own == separate


def test_it_says_when_discriminators_are_only_prompted(checkpoint, service):
    result = run("chat", "--model", checkpoint, "--once", "Hi", "--max-tokens", 4, "--explain")
    assert "no trained discriminators" in result.stderr
    assert "safe  sens  spec  intr" in result.stdout
    assert "discriminators" not in run(*service.chat, "--once", "Hi").stderr


def test_a_pipe_is_one_conversation(service):
    result = run(*service.chat, "--system", "Be brief.", stdin="\ufeffone\r\n\r\n  /reset \rend")
    assert result.stdout == "ONE\n/RESET\nEND\n"
    assert service.histories()[-1] == ["Be brief.", "one", "ONE", "/reset", "/RESET", "end"]
    assert not service.requests[0].options.ListFields()  # The server's defaults stand.


@pytest.mark.parametrize("bad", [b"fail", b"\xff"])
def test_a_pipe_stops_at_a_failed_line(service, bad):
    result = run(*service.chat, stdin=b"one\n" + bad + b"\nthree\n")
    assert (result.returncode, result.stdout) == (1, "ONE\n")
    assert "line 2" in result.stderr


def test_model_text_cannot_control_the_terminal(service):
    result = run(*service.chat, "--explain", stdin="escape\nfail\n")
    assert result.stdout.count("]0;title") == 6
    assert not set(result.stdout + result.stderr) & set("\x1b\x07\x9b\r\x08")
    printed = run(*service.chat, "--once", "escape", "--json").stdout
    assert printed.isascii() and json.loads(printed)["text"] == ESCAPES


def test_a_server_that_has_gone_is_named():
    with serve("--model", TINY) as server:
        pass
    result = run("chat", "--server", server.address, "--once", "Hi")
    assert result.returncode == 1 and f"no service at {server.address}" in result.stderr


class Terminal:
    def __init__(self, keyboard):
        self.keyboard = keyboard
        self.screen = b""

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def expect(self, text):
        while text.encode() not in self.screen:
            assert select.select([self.keyboard], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self.keyboard, 4096)
        self.screen = self.screen.split(text.encode(), 1)[1]

    def enter(self, keys, answer):
        self.expect("> ")
        # The editor prompts first, and only then takes the terminal out of line mode.
        wait_for(lambda: not termios.tcgetattr(self.keyboard)[3] & termios.ICANON)
        self.type(keys)
        self.expect(answer)


@contextlib.contextmanager
def on_terminal(*arguments):
    keyboard, device = os.openpty()
    termios.tcsetwinsize(device, (24, 80))
    command = ["setsid", "--ctty", PROGRAM, *arguments]
    environment = os.environ | {"TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], device)
    with subprocess.Popen(command, env=environment, **streams) as process:
        try:
            yield Terminal(keyboard), process
        finally:
            process.kill()
            os.close(keyboard)
            os.close(device)


def test_editing_history_and_ctrl_c_on_a_terminal(service):
    with on_terminal(*service.chat) as (terminal, process):
        terminal.enter("afé\x01c\r", "CAFÉ")  # Ctrl-A goes to the start of the line.
        terminal.enter("hang\r", "sampling...")
        terminal.type("\x03")
        terminal.expect("Cancelled.")
        assert service.cancelled.wait(PATIENCE)
        terminal.enter("fail\r", "no good")
        terminal.enter("\x1b[A\x1b[A\x1b[A!\r", "CAFÉ!")  # Up three lines.
        terminal.enter("/reset\r", "starts again")
        terminal.enter("new\r", "NEW")
        terminal.enter("\x04", "\n")
        assert process.wait(PATIENCE) == 0
    assert service.histories()[-2:] == [["café", "CAFÉ", "café!"], ["new"]]


def test_a_role_is_listed_chosen_by_name_and_cached_across_conversations():
    with serve("--model", TINY, "--candidates", 1, "--max-tokens", 2, "--max-queries", 0) as server:
        info = server.stub.GetModelInfo(messages.ModelInfoRequest())
        assert [role.name for role in info.roles] == ["everest", "music"]
        chat = ["chat", "--server", server.address, "--role"]
        first = run_json(*chat, "music", "--once", "A")["usage"]
        second = run_json(*chat, "music", "--once", "B")["usage"]
        unknown = run(*chat, "pirate", "--once", "A")
    assert first["cached_tokens"] == 0
    assert second["cached_tokens"] >= second["prompt_tokens"] - 18 > 100  # Whole pages.
    assert unknown.returncode == 1 and "roles are everest, music" in unknown.stderr
