"""Runs the `logit_error` program."""

import os
import subprocess
from pathlib import Path


def run_logit_error(
    model: str | Path, reference: Path, ranks: int = 1, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    command = [Path(os.environ["REPARTEE_BIN"]) / "logit_error", model, reference, ranks]
    return subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, env=env, check=False
    )
