"""The decoder, the prompts and the keys against outside references, and the reading of rows."""

import json
import random

import pytest
import torch
from safetensors.torch import load_file

from tests.train.conftest import FIXTURES
from tools.train import calibration
from tools.train.checkpoint import Checkpoint
from tools.train.decoder import Decoder
from tools.train.errors import InputError
from tools.train.key_store import KeyStore
from tools.train.negatives import make_negatives
from tools.train.prompts import ChatFormat
from tools.train.rows import Row, read_rows
from tools.train.words import content_words, keywords

FAMILIES = ["lamda", "llama", "llama-biased", "qwen2", "qwen3"]


def load(family):
    checkpoint = Checkpoint(str(FIXTURES / "models" / family))
    reference = load_file(checkpoint.folder / "reference.safetensors")
    return Decoder(checkpoint.config, checkpoint.weights("cpu")), reference


def chat_format(name):
    config = {"model_type": "lamda" if name == "lamda" else "", "max_position_embeddings": 512}
    return ChatFormat(FIXTURES / "tokenizers" / name, config, system="")


@pytest.mark.parametrize("family", FAMILIES)
def test_packed_logits_equal_those_of_transformers(family):
    decoder, reference = load(family)
    tokens = reference["tokens"].long().tolist()
    x = decoder.read([tokens[:7], tokens[::-1], tokens])[-len(tokens) :]
    logits = decoder.logits(x)[reference["positions"].long()]
    torch.testing.assert_close(logits, reference["logits"], atol=2e-5, rtol=0)


@pytest.mark.parametrize("family", ["lamda", "qwen3"])
def test_a_row_reads_stored_keys_as_it_would_the_text(family, tmp_path):
    decoder, reference = load(family)
    tokens = reference["tokens"].long().tolist()
    draws = random.Random(0)
    branches = [tokens[: draws.randrange(99)] + draws.choices(range(320), k=60) for _ in range(9)]
    with KeyStore(tmp_path, decoder, 2) as store:
        for text in [*branches, tokens[:100]]:
            store.add(text)
        assert store.pending <= 9 * 60 + 100
        store.compute()
        with pytest.raises(InputError, match="another run"):
            KeyStore(tmp_path, decoder, 2)
    # As a crash leaves it: the last node is half written.
    tree = next(tmp_path.glob("*.tree"))
    tree.write_bytes(tree.read_bytes()[:-3])

    with KeyStore(tmp_path, decoder, 2) as store:
        nodes = store.add(tokens[:-1])[None]
        assert store.pending == len(tokens) - 100
        store.compute()
        sees = torch.ones(1, 1, len(tokens) - 1, dtype=torch.bool)
        block = store.block(sees[..., :1], sees, nodes, torch.arange(len(tokens) - 1)[None])
        last = decoder.embed(torch.tensor(tokens[-1:]))
        x = decoder.run(last, torch.tensor([len(tokens) - 1]), [block], 2)
    torch.testing.assert_close(decoder.logits(x)[0], reference["logits"][-1], atol=5e-3, rtol=0)

    decoder.weights["layers.0.attention.value.weight"][3, 3] += 0.01
    with KeyStore(tmp_path, decoder, 2) as store:
        store.add(tokens)
        assert store.pending == len(tokens)


@pytest.mark.parametrize("name", ["chatml", "llama2", "llama3", "qwen3"])
def test_prompts_equal_apply_chat_template(name):
    format = chat_format(name)
    for chat in json.loads((FIXTURES / "tokenizers" / name / "reference.json").read_text())[
        "chats"
    ]:
        texts = [message["content"] for message in chat["messages"]]
        system = texts.pop(0) if chat["messages"][0]["role"] == "system" else None
        assert list(format.lead_to(Row("", texts, "", system=system), (), 512)) == chat["ids"]


@pytest.mark.parametrize(("name", "spelling"), [("chatml", "<|im_end|>"), ("lamda", "RESPONSE")])
def test_text_never_becomes_a_control_token(name, spelling):
    format = chat_format(name)
    assert format.encoder.control(spelling) not in format.reply(f"a {spelling}{spelling} b")


def test_a_long_context_loses_whole_exchanges_and_a_long_turn_is_refused():
    format = chat_format("chatml")
    turns = ["one", "two", "three", "four", "five"]
    short = format.lead_to(Row("", turns[2:], ""), (), 512)
    assert format.lead_to(Row("", turns, ""), (), len(short) + 15) == short
    with pytest.raises(InputError, match="rows:3: .* --max-tokens allows 5"):
        format.lead_to(Row("rows:3", turns, ""), (), 5)


CLEAN = '{"context": ["Café?"], "response": "Oui\u2028!", "labels": {"safe": 1}}\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\r\n" + CLEAN.replace("\n", "\r\n  \r\n")).encode(),
        CLEAN.replace("safe", "SAFE").replace("context", "Context").replace("1", "true").encode(),
        CLEAN.replace('["Café?"]', '"Café?"').replace("1}", '1, "specific": null}').encode(),
    ],
)
def test_rows_read_alike_however_they_are_saved(data, tmp_path):
    (tmp_path / "rows").write_bytes(data)
    (row,) = read_rows([tmp_path / "rows"])
    assert (row.context, row.response, row.labels) == (["Café?"], "Oui\u2028!", {"safe": 1})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1}", "4}", "safe is 4, not a number from 0 to 1"),
        ("1}", "NaN}", "safe is nan"),
        ("safe", "unsafe", "'unsafe' is none of"),
        ('["Café?"]', "[]", "context must be"),
        ("Oui", "\\ud800", "response must be a string"),
        ("response", "reply", "response is missing"),
        ("}}", "}", "one JSON object"),
    ],
)
def test_a_bad_row_is_named(old, new, message, tmp_path):
    (tmp_path / "rows").write_text(CLEAN + CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=f"rows:2: .*{message}"):
        read_rows([tmp_path / "rows"])


def test_calibration_recovers_the_true_odds():
    torch.manual_seed(0)
    logits = 3 * torch.randn(20000)
    slope, offset = calibration.fit_calibration(logits, (0.4 * logits - 1).sigmoid().bernoulli())
    assert (slope, offset) == pytest.approx((0.4, -1), abs=0.05)


def test_the_threshold_is_the_highest_within_both_limits():
    draws = random.Random(0)
    turns = [turn for turn in range(100) for _ in range(3)]
    scores = [draws.random() for _ in turns]

    def within(threshold, fallbacks, filtered):
        lost = sum(max(scores[at : at + 3]) < threshold for at in range(0, 300, 3))
        return lost <= 100 * fallbacks and sum(s < threshold for s in scores) <= 300 * filtered

    for limits in [(0.02, 0.9), (0.5, 0.1), (0, 0)]:
        threshold = calibration.choose_threshold(turns, scores, *limits)
        assert within(threshold, *limits) and not within(threshold + 0.01, *limits)


def test_keywords_are_runs_of_content_words():
    assert keywords("Yes, the old stone bridge is near our hotel.")[0] == "old stone bridge"


@pytest.mark.parametrize("kind", ["random", "bm25"])
def test_retrieved_negatives_come_from_other_dialogs(kind):
    things = ["apples", "trains", "violins", "glaciers"]
    rows = [
        Row("", [f'"{thing}" OR NOT?'], f"Big {thing} {verb}" + " daily" * n, dialog=thing + verb)
        for n, thing in enumerate(things)
        for verb in ("shine", "vanish")
    ]
    rows.append(Row("", ["Apples?"], "Rotten apples talk", {"sensible": 0}, dialog="bad"))
    negatives = list(make_negatives(rows, kind, 1))
    for row, negative in zip(rows[:-1], negatives, strict=True):
        assert (negative["context"], negative["labels"]) == (row.context, {"sensible": 0})
        assert negative["response"] not in (row.response, rows[-1].response)
        if kind == "random":
            assert len(negative["response"].split()) == len(row.response.split())
        else:
            assert content_words(row.context[0])[0] in negative["response"]
