"""The optimisation loop of both commands, with its progress and its saved state."""

import argparse
import hashlib
import random
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

from tools.train.errors import InputError

VERSION = 1
WARM_UP = 0.05

Item = TypeVar("Item")


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return value

    return number


def device(name: str) -> str:
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=name)
    except (AssertionError, RuntimeError) as error:
        raise argparse.ArgumentTypeError(f"PyTorch cannot use {name}") from error
    return name


def add_flags(parser: argparse.ArgumentParser, epochs: int, batch: int, rate: float) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, help="JSON Lines to train on")
    add("--work", type=Path, help="the folder for what a rerun resumes from (OUTPUT.work)")
    add("--system-prompt", help="for rows with no `system` (the server's default)")
    add("--chat-format", default="", help="as the server's (the one that the checkpoint has)")
    add("--epochs", type=positive(float), default=epochs, help="passes (%(default)s)")
    add("--batch", type=positive(int), default=batch, help="examples a step (%(default)s)")
    add("--learning-rate", type=positive(float), default=rate, help="its peak (%(default)s)")
    add("--max-tokens", type=positive(int), default=512, help="older turns go (%(default)s)")
    add("--save-seconds", type=float, default=60, help="between saves of state (%(default)s)")
    add("--seed", type=int, default=0)
    add("--device", type=device, default="auto", help="auto, cpu, or a device such as cuda:1")


def work_folder(options: argparse.Namespace) -> Path:
    folder: Path = options.work or Path(f"{options.output.resolve()}.work")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def plan_batches(groups: Sequence[list[Item]], options: argparse.Namespace) -> list[list[Item]]:
    """Shuffles the groups for each epoch, and cuts the whole run into batches."""
    draws = random.Random(options.seed)
    total = max(1, round(options.epochs * sum(map(len, groups))))
    items: list[Item] = []
    while len(items) < total:
        items += [item for group in draws.sample(groups, len(groups)) for item in group]
    del items[total:]
    return [items[start : start + options.batch] for start in range(0, total, options.batch)]


def optimise(
    groups: list[dict[str, Any]],
    batches: Sequence[Item],
    loss_of: Callable[[Item], Tensor],
    options: argparse.Namespace,
    identity: object,
) -> None:
    """Runs AdamW on the parameter groups, whose `lr` is a multiple of the learning rate.

    The state's file is named after `identity`, the data and the model, and after the settings. So
    a rerun resumes only the same run, and on a CPU it ends with the same bits.
    """
    settings = (options.epochs, options.batch, options.learning_rate, options.seed)
    digest = hashlib.sha256(repr((identity, settings)).encode()).hexdigest()[:16]
    path = work_folder(options) / f"v{VERSION}-{digest}.state"
    peaks = [group["lr"] * options.learning_rate for group in groups]
    parameters = [each for group in groups for each in group["params"]]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    start = 0
    if path.exists():
        state = torch.load(path, map_location=options.device)
        start = state["step"]
        optimiser.load_state_dict(state["optimiser"])
        for parameter, saved in zip(parameters, state["parameters"], strict=True):
            parameter.detach().copy_(saved)
        print(f"Resuming at step {start} of {len(batches)}", file=sys.stderr)

    saved_at = time.monotonic()
    recent = None
    steps = range(start, len(batches))
    progress = tqdm(steps, "training", len(batches), initial=start, unit=" steps", mininterval=5)
    for step in progress:
        torch.manual_seed(options.seed * 1_000_003 + step)
        share = min((step + 1) / (WARM_UP * len(batches)), 1 - step / len(batches))
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * share
        optimiser.zero_grad()
        loss = loss_of(batches[step])
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(parameters, 1).isfinite():
            raise InputError(f"training diverged at step {step}; lower --learning-rate")
        optimiser.step()
        recent = loss.item() if recent is None else 0.97 * recent + 0.03 * loss.item()
        progress.set_postfix(loss=f"{recent:.3f}", refresh=False)
        if step == steps[-1] or time.monotonic() - saved_at >= options.save_seconds:
            state = {"step": step + 1, "optimiser": optimiser.state_dict()}
            torch.save(state | {"parameters": parameters}, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            saved_at = time.monotonic()
