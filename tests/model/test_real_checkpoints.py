"""Float32 logits against transformers, on trained weights. Add -s to see the differences."""

import os

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, T5ForConditionalGeneration

from tests.fixtures.models.generate import write_lamda, write_reference
from tests.fixtures.models.generate_t5 import write_t5_reference
from tests.model.logit_error import run_logit_error

CHAT_MODEL = os.environ.get("REPARTEE_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
T5_MODEL = "google/flan-t5-small"
TOLERANCE = 1e-3

DIALOG = """\
I have a free weekend in October and would like to walk up a mountain. Where should I start?
Pick a route with less than 900 metres of ascent, and check when the sun sets. How fit are you?
I cycle to work, about 12 km each way, but I have never carried a pack for a whole day.
That is a good base. Coming down is what will hurt, because cycling does not train it.
What should I bring? I own trainers, a rain jacket and not much else.
Boots that you have already worn in, two litres of water, a warm layer, a torch and a paper map.
Why a paper map? My phone has one, and it knows where I am.
Cold drains a battery quickly, and a wet screen ignores your fingers. Bring both.
Fair enough. How long does a walk of 14 km with 800 metres of ascent take?
Allow an hour for every 5 km and another for every 600 metres: a little over four, plus rests.
And if the cloud comes down while I am on the ridge?
Stop, put on the warm layer, work out where you are, and go back the way that you came.
"""


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def tokens_of(model):
    tokens = AutoTokenizer.from_pretrained(model)(DIALOG, return_tensors="pt").input_ids[0]
    assert len(tokens) > 200
    return tokens


def check(model, tokens, logits, scratch, ranks=1):
    reference = scratch / "reference.safetensors"
    write_reference(reference, tokens, logits, list(range(len(tokens))))
    check_reference(model, tokens, reference, ranks)


def check_reference(model, tokens, reference, ranks=1):
    result = run_logit_error(model, reference, ranks)
    reference.unlink()
    assert result.returncode == 0, result.stderr
    print(f"{model}, {len(tokens)} tokens, {ranks} ranks: {result.stdout}", end="")
    assert float(result.stdout) <= TOLERANCE


def test_chat_model_alone_and_with_one_key_head_a_rank(tmp_path):
    model = AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)
    tokens = tokens_of(CHAT_MODEL)
    logits = model(tokens[None]).logits[0]
    for ranks in (1, model.config.num_key_value_heads):
        check(CHAT_MODEL, tokens, logits, tmp_path, ranks)


def test_lamda_with_a_trained_t5_decoder(tmp_path):
    t5 = T5ForConditionalGeneration.from_pretrained(T5_MODEL, dtype=torch.float32)
    tokens = tokens_of(T5_MODEL)
    # With no encoder states, the decoder skips its cross-attention.
    logits = t5.lm_head(t5.decoder(tokens[None], use_cache=False).last_hidden_state[0])
    write_lamda(tmp_path, t5, torch.float32)
    check(tmp_path, tokens, logits, tmp_path)
    (tmp_path / "model.safetensors").unlink()


@pytest.mark.parametrize("name", [T5_MODEL, "google-t5/t5-small"])
def test_t5_with_its_encoder(name, tmp_path):
    t5 = T5ForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    source = tokens_of(name)[:200]
    tokens = torch.cat([torch.tensor([t5.config.decoder_start_token_id]), source[:39]])
    reference = tmp_path / "reference.safetensors"
    write_t5_reference(reference, t5, source, tokens, list(range(len(tokens))))
    check_reference(name, tokens, reference)
