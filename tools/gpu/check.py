#!/usr/bin/env python3
"""Checks and times the CUDA back end on this host's GPU, and prints the results as tables.

It runs from a bundle that tools/gpu/bundle made. A stage that fails does not stop the others.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import tables

BUNDLE = Path(__file__).resolve().parent
SHAPES = ("lamda-2b", "lamda-8b")
STAGES = ("tests", "sanitizer", "ranks", "kernels", "turns", "baseline")
TOTAL_SECONDS = 470
# Checks run side by side, and are cut off here so that the timings always get their turn.
CHECK_SECONDS = 200


@dataclass
class Outcome:
    name: str
    passed: bool
    seconds: float
    output: str

    def records(self) -> list[tables.Record]:
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]

    def summary(self) -> str:
        lines = [line for line in self.output.splitlines() if line and not line.startswith("{")]
        return lines[-1][:90] if lines else ""


def environment() -> dict[str, str]:
    """Adds PyTorch's copies of cuBLASLt and NCCL, for a host whose toolkit lacks them."""
    package = importlib.util.find_spec("nvidia")
    roots = (package and package.submodule_search_locations) or []
    folders = [os.environ.get("LD_LIBRARY_PATH", "")]
    folders += [str(folder) for root in roots for folder in Path(root).glob("*/lib")]
    return {
        **os.environ,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
        "PATH": os.pathsep.join([str(BUNDLE / "bin"), os.environ["PATH"], "/usr/local/cuda/bin"]),
        "REPARTEE_SOURCE_DIR": str(BUNDLE),
    }


def run(name: str, command: list[str], deadline: float, logs: Path) -> Outcome:
    start = time.monotonic()
    log = logs / (name.replace(" ", "-").replace(",", "") + ".log")
    passed = False
    with log.open("a") as output:
        output.truncate(0)
        try:
            process = subprocess.Popen(
                command, env=environment(), stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            print(error, file=output)
        else:
            try:
                passed = process.wait(max(deadline - start, 0)) == 0
            except subprocess.TimeoutExpired:
                print("\nran out of time", file=output)
            with contextlib.suppress(ProcessLookupError):  # Ends any second rank too.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    text = log.read_text(errors="replace")
    # A suite that finds no GPU skips its tests, which here is no pass.
    outcome = Outcome(name, passed and "[  SKIPPED ]" not in text, time.monotonic() - start, text)
    print(f"{name}: {'passed' if outcome.passed else 'FAILED'}", file=sys.stderr, flush=True)
    return outcome


def checks(stages: list[str]) -> dict[str, list[str]]:
    commands = {}
    if "tests" in stages:
        for suite in ("primitives", "operations", "model"):
            commands[suite] = [f"cuda_{suite}_test"]
        model = ["--model=random:lamda-2b", "--device=cuda", "--cache-tokens=8192"]
        commands["a turn over gRPC"] = ["repartee", "chat", "--once=Hello", "--docs=none", *model]
    if "sanitizer" in stages:
        sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
        own_kernels = ["--kernel-name=kns=repartee"]
        for suite in ("operations", "model"):
            for tool in ("memcheck", "racecheck", "synccheck"):
                scope = [] if tool == "memcheck" else own_kernels
                program = f"cuda_{suite}_test"
                commands[f"{suite}, {tool}"] = [*sanitizer, f"--tool={tool}", *scope, program]
    if "ranks" in stages:
        commands["two NCCL ranks"] = ["gpu_check_ranks", "random:lamda-2b"]
    return commands


def timings(stages: list[str]) -> dict[str, list[str]]:
    baseline = [sys.executable, str(BUNDLE / "torch_baseline.py")]
    commands = {}
    if "kernels" in stages:
        commands["kernels"] = ["gpu_time_kernels"]
    for shape in SHAPES:
        if "turns" in stages:
            for variant in (("bf16", "shared"), ("bf16", "unshared"), ("int8", "shared")):
                commands[" ".join((shape, *variant))] = ["gpu_time_turns", shape, *variant]
        if "baseline" in stages:
            config = BUNDLE / "share/repartee/configs/shapes" / f"{shape}.json"
            commands[f"{shape} PyTorch"] = [*baseline, str(config)]
    return {"ceilings": baseline, **commands} if commands else {}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="stages to run")
    parser.add_argument("--logs", type=Path, default=Path("gpu-logs"), help="folder for full logs")
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)

    start = time.monotonic()
    with ThreadPoolExecutor(max_workers=16) as pool:
        started = [
            pool.submit(run, name, command, start + CHECK_SECONDS, options.logs)
            for name, command in checks(options.only).items()
        ]
    outcomes = [check.result() for check in started]
    for name, command in timings(options.only).items():
        deadline = min(time.monotonic() + 120, start + TOTAL_SECONDS)
        outcomes.append(run(name, command, deadline, options.logs))

    tables.show(
        ["Stage", "Result", "Seconds", "Last line"],
        [
            [
                each.name,
                "passed" if each.passed else "FAILED",
                f"{each.seconds:.0f}",
                each.summary(),
            ]
            for each in outcomes
        ],
    )
    tables.show_timings([record for each in outcomes for record in each.records()])
    print(f"Took {time.monotonic() - start:.0f} s. Logs are in {options.logs}.")
    return 0 if all(each.passed for each in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
