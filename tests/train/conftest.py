import random
import shutil

import pytest
import torch

from tests.server.harness import ROOT
from tools.train.rows import write_records

FIXTURES = ROOT / "tests/fixtures"
TOKENIZERS = {"lamda": "lamda", "llama": "llama3", "qwen3": "qwen3"}

torch.set_num_threads(1)


def whole_checkpoint(family, parent):
    """Tiny random weights beside a tokenizer."""
    folder = parent / family
    for part in (f"models/{family}", f"tokenizers/{TOKENIZERS.get(family, 'chatml')}"):
        shutil.copytree(FIXTURES / part, folder, dirs_exist_ok=True)
    return folder


def marked_rows(count, seed):
    """Each attribute is 1 just when the reply holds a word of its own."""
    words = {"safe": "dog", "sensible": "fox", "specific": "10", "interesting": "?"}
    draws = random.Random(seed)
    for index in range(count):
        labels = {name: draws.randint(0, 1) for name in words}
        reply = ["in", *(word for name, word in words.items() if labels[name])]
        draws.shuffle(reply)
        context = draws.choices(["hello", "the", "is there"], k=draws.randint(1, 3))
        yield {"context": context, "response": " ".join(reply), "labels": labels, "dialog": index}


@pytest.fixture
def rated_file(tmp_path):
    write_records(tmp_path / "rated.jsonl", marked_rows(200, seed=0))
    return tmp_path / "rated.jsonl"


@pytest.fixture
def interrupt(monkeypatch):
    """Makes the optimiser's step with this number raise what Ctrl-C does."""

    def at(number):
        calls = iter(range(1, 1 << 30))
        clip = torch.nn.utils.clip_grad_norm_

        def counted(*arguments):
            if next(calls) == number:
                raise KeyboardInterrupt
            return clip(*arguments)

        monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", counted)

    return at
