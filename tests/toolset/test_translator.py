"""The translator through the commands, with no download."""

import os
import shutil

import pytest

from tests.server.harness import ROOT, TINY, run, run_json

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def offline(tmp_path):
    return os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}


def test_only_a_supported_request_needs_the_model(offline):
    def errors(query):
        return run_json("tool", query, env=offline)["errors"]

    assert errors("what happened in French history") == []
    assert "does not translate into Japanese" in errors("hello in Japanese")[0]
    assert errors("hello in French")[0].startswith("translator: cannot load the model: ")
    assert run("chat", "--model", TINY, stdin="Hello\n", env=offline).returncode == 0


def test_settings(translator_config, offline):
    assert (
        run_json("tool", *translator_config('model: ""'), "hello in French", env=offline)["errors"]
        == []
    )
    for fields, named in [('weights: "fp16"', "fp16"), ('targets: "Frnech"', "Frnech")]:
        result = run("tool", *translator_config(fields), "1+1")
        assert result.returncode == 1 and named in result.stderr


def test_a_model_that_rambles_gives_an_error(translator_config, tmp_path):
    folder = shutil.copytree(FIXTURES / "models/t5-gated", tmp_path / "t5")
    shutil.copy(FIXTURES / "tokenizers/lamda/tokenizer.model", folder / "spiece.model")
    (folder / "tokenizer_config.json").write_text('{"legacy": false}')
    flags = translator_config(
        f'model: "{folder}" weights: "f32" prompt: "SAFE {{target_code}} {{text}}"'
    )
    assert "did not finish" in run_json("tool", *flags, "hello in French")["errors"][0]
    assert "the limit is 256" in run_json("tool", *flags, "z " * 300 + "in French")["errors"][0]
