"""The program picks kernels that the processor has, and uses nothing newer anywhere else."""

import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the build is not for x86-64")
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="qemu-user is not installed")
@pytest.mark.parametrize(
    ("processor", "kernels"), [("qemu64", "portable"), ("Nehalem", "portable"), ("Haswell", "AVX2")]
)
def test_a_turn_runs_on_an_older_processor(processor, kernels):
    program = Path(os.environ["REPARTEE_BIN"]) / "repartee"
    if b"san_init" in program.read_bytes():
        pytest.skip("QEMU cannot map a sanitizer's shadow memory")
    emulated = ["qemu-x86_64", "-cpu", processor, program]
    assert subprocess.check_output([*emulated, "--version"]).strip()
    turn = "bench --model random:lamda-tiny --device cpu --context 20 --tokens 2 --repeats 1 --json"
    report = json.loads(subprocess.check_output([*emulated, *turn.split()]))
    assert f"{kernels} kernels" in report["device"]
