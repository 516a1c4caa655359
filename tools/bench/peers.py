"""Times a turn on Repartee and on llama.cpp at Q8_0, taking turns, on this machine's cores.

Both get random weights of the same shape. Install the peer, which compiles for this machine:

    pip install gguf llama-cpp-python==0.3.38
    python -m tools.bench.peers
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tools.bench.llama_peer import LibraryPeer, ProgramPeer, Turn, write_random_model

ROOT = Path(__file__).resolve().parents[2]
TURNS = {
    "standard": Turn(context=256, cached=0, candidates=16, tokens=32),
    "long": Turn(context=1024, cached=0, candidates=16, tokens=32),
    "warm": Turn(context=1056, cached=1024, candidates=16, tokens=32),
    "single": Turn(context=256, cached=0, candidates=1, tokens=32),
}


def llama_shapes() -> dict[str, dict[str, Any]]:
    shapes = {p.stem: json.loads(p.read_text()) for p in (ROOT / "configs/shapes").glob("*.json")}
    return {name: shape for name, shape in shapes.items() if shape["model_type"] == "llama"}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shape", choices=sorted(llama_shapes()), default="smollm2-135m")
    parser.add_argument("--turn", choices=TURNS, default="standard")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument(
        "--flash-attention", choices=["on", "off"], help="the peer's; by default, the faster"
    )
    parser.add_argument("--repartee", type=Path, default=ROOT / "build/bin/repartee")
    parser.add_argument(
        "--batched-bench", type=Path, help="a llama-batched-bench to run instead of the package"
    )
    return parser.parse_args()


def run_repartee(arguments: argparse.Namespace) -> dict[str, Any]:
    turn = TURNS[arguments.turn]
    flags = (
        f"bench --model random:{arguments.shape} --device cpu --weights int8"
        f" --threads {arguments.threads} --context {turn.context} --cached {turn.cached}"
        f" --candidates {turn.candidates} --tokens {turn.tokens} --repeats 1 --json"
    )
    return json.loads(subprocess.check_output([arguments.repartee, *flags.split()]))


def best_peer(arguments: argparse.Namespace, model: Path) -> tuple[str, LibraryPeer | ProgramPeer]:
    """Returns the faster setting of flash attention, and the peer with that setting."""
    peers: dict[str, LibraryPeer | ProgramPeer] = {}
    for setting in [arguments.flash_attention] if arguments.flash_attention else ["on", "off"]:
        options = (model, TURNS[arguments.turn], arguments.threads, setting == "on")
        program = arguments.batched_bench
        peers[setting] = ProgramPeer(program, *options) if program else LibraryPeer(*options)
    if len(peers) == 1:
        return peers.popitem()
    return min(peers.items(), key=lambda item: min(item[1].time_turn() for _ in range(2)))


def summary(values: list[float]) -> str:
    return f"{statistics.median(values):6.2f}  ({min(values):.2f} to {max(values):.2f})"


def compare(arguments: argparse.Namespace, model: Path) -> None:
    version = subprocess.check_output([arguments.repartee, "--version"], text=True).strip()
    write_random_model(llama_shapes()[arguments.shape], model)
    flash_attention, peer = best_peer(arguments, model)
    reports, theirs = [], []
    for _ in range(arguments.rounds):
        reports.append(run_repartee(arguments))
        theirs.append(peer.time_turn())
    ours = [report["turn_seconds"] for report in reports]
    ratios = [their / our for their, our in zip(theirs, ours, strict=True)]

    print(f"{arguments.shape}, {arguments.turn} turn, {arguments.threads} threads")
    print(f"Medians and ranges of {arguments.rounds} rounds")
    print(f"Repartee, s   {summary(ours)}  {version}; {reports[0]['device']}")
    print(f"llama.cpp, s  {summary(theirs)}  {peer.description}; flash attention {flash_attention}")
    print(f"Times as fast {summary(ratios)}")


def main() -> None:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as folder:
            compare(arguments, Path(folder) / "model.gguf")
    except (ImportError, OSError, RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
