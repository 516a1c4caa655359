import shutil

import pytest

from tests.server.harness import ROOT


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A whole chat checkpoint: tiny Llama weights, a BPE tokenizer and a ChatML template."""
    folder = tmp_path_factory.mktemp("checkpoint")
    for part in ("models/llama", "tokenizers/chatml"):
        shutil.copytree(ROOT / "tests/fixtures" / part, folder, dirs_exist_ok=True)
    return folder
