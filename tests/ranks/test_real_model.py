"""A trained model whose 9 query heads and 3 key heads divide by 3 and not by 2."""

import pytest

from tests.server.harness import run, run_json

PERPLEXITY = ("perplexity", "--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--device", "cpu")
TEXT = """\
Could you explain why the tide comes in twice a day when the moon passes over only once?
The moon pulls hardest on the near side of the earth and least on the far side, so the ocean is
stretched into two bulges. The earth turns through both of them in a little under 25 hours.
"""


def test_three_ranks_agree_with_one():
    one, three = (
        run_json(*PERPLEXITY, "--weights", "f32", "--tensor-parallel", ranks, stdin=TEXT)
        for ranks in (1, 3)
    )
    assert one["perplexity"] < 50
    assert three["log_likelihood"] == pytest.approx(one["log_likelihood"], abs=1e-3)


def test_two_ranks_are_refused():
    result = run(*PERPLEXITY, "--tensor-parallel", 2, stdin=TEXT)
    assert result.returncode == 1 and "1, 3" in result.stderr
