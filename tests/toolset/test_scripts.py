"""tools/run on a one-file project, with the package managers replaced by recorders."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# The "program" is a script, so that building it takes no compiler.
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(stand_in NONE)
add_custom_command(OUTPUT built DEPENDS program.sh
  COMMAND sh -n ${PROJECT_SOURCE_DIR}/program.sh
  COMMAND install -D ${PROJECT_SOURCE_DIR}/program.sh bin/repartee
  COMMAND touch built)
add_custom_target(repartee DEPENDS built)
"""
PROGRAM = 'printf "%s\\n" "$PWD" "$(command -v hf)" "$@"; cat; exit 7'

# Each installer also drains its standard input, as a real one may.
STAND_INS = {
    "bin/dpkg-query": 'sed "s/^/installed /" "$STATE/installed"',
    "bin/apt-get": 'cat; echo "apt-get $*" | tee -a "$STATE/calls"\n'
    'printf "%s\\n" "$@" >>"$STATE/installed"',
    "bin/id": "echo 1000",
    "bin/sudo": 'echo sudo >>"$STATE/calls"; exec "$@"',
    "the checkout/.venv/bin/python": 'cat; echo "python $*" | tee -a "$STATE/calls"',
    "the checkout/.venv/bin/pip": "",
    "the checkout/.venv/bin/hf": "",
    "the checkout/program.sh": PROGRAM,
}


@pytest.fixture
def machine(tmp_path):
    checkout = tmp_path / "the checkout"
    shutil.copytree(ROOT / "tools/setup", checkout / "tools/setup")
    shutil.copy(ROOT / "tools/run", checkout / "tools")
    (checkout / "CMakeLists.txt").write_text(PROJECT)
    for name, body in STAND_INS.items():
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
    wanted = (ROOT / "tools/setup/apt-build.txt").read_text()
    (tmp_path / "installed").write_text(wanted.replace("libhwy-dev\n", ""))
    return tmp_path


def start(machine, *arguments):
    return subprocess.Popen(
        [machine / "the checkout/tools/run", *arguments],
        cwd=machine,
        env=os.environ | {"STATE": str(machine), "PATH": f"{machine}/bin:{os.environ['PATH']}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def calls(machine):
    return (machine / "calls").read_text().splitlines()


def test_first_run_sets_up_and_leaves_input_and_output_to_the_program(machine):
    process = start(machine, "chat", "two words")
    out, err = process.communicate("typed\n")
    hf = machine / "the checkout/.venv/bin/hf"
    assert out.splitlines() == [str(machine), str(hf), "chat", "two words", "typed"]
    assert process.returncode == 7
    assert "Installing libhwy-dev\n" in err
    assert [call.split()[0] for call in calls(machine)] == ["sudo", "apt-get"] * 2 + ["python"]


def test_second_run_is_silent(machine):
    start(machine).communicate()
    before = calls(machine)
    assert start(machine).communicate()[1] == ""
    assert calls(machine) == before


def test_runs_at_the_same_time_set_up_once(machine):
    processes = [start(machine) for _ in range(3)]
    for process in processes:
        process.communicate()
        assert process.returncode == 7
    assert len(calls(machine)) == 5


def test_failed_build_does_not_run_the_old_program(machine):
    start(machine).communicate()
    (machine / "the checkout/program.sh").write_text("(")
    process = start(machine)
    out, err = process.communicate()
    assert (out, process.returncode) == ("", 1)
    assert "FAILED" in err


def test_failed_install_stops_and_is_tried_again(machine):
    python = machine / "the checkout/.venv/bin/python"
    working = python.read_text()
    python.write_text("#!/bin/sh\nexit 1\n")
    assert start(machine).communicate()[0] == ""
    python.write_text(working)
    start(machine).communicate()
    assert calls(machine)[-1].startswith("python -m pip install")
