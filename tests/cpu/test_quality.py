"""The default weights stay close to f32 on a real model."""

import json
import os
import subprocess
from pathlib import Path


def test_int8_keeps_the_distribution_and_the_perplexity():
    program = Path(os.environ["REPARTEE_BIN"]) / "repartee_divergence"
    with (Path(__file__).parent / "dialogs.jsonl").open() as dialogs:
        output = subprocess.check_output(
            [program, "HuggingFaceTB/SmolLM2-135M-Instruct"], stdin=dialogs
        )
    report = json.loads(output)
    assert report["tokens"] > 1000
    assert 0 < report["kl_divergence"] <= 0.01
    assert abs(report["int8_perplexity"] / report["f32_perplexity"] - 1) <= 0.01
