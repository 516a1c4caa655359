"""Each setting of tokenizer.json against `tokenizers`, on edited copies of the fixtures."""

import itertools
import json

import pytest
from tokenizers import Tokenizer

from tests.text.driver import FIXTURES, encode, random_texts

MARK = "\u2581"
AFTER_TOKEN = ["</s>Hi", "</s> Hi", "</s>\nHi", " </s> ", "a</s>b", "Hi\u3000</s></s>  the"]


def fixture(name):
    return json.loads((FIXTURES / name / "tokenizer.json").read_text())


def assert_same(description, folder, count=300):
    (folder / "tokenizer.json").write_text(json.dumps(description))
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    added = description["added_tokens"]
    texts = AFTER_TOKEN + random_texts(count, [token["content"] for token in added])
    for text, answer in zip(texts, encode(folder, texts), strict=True):
        assert answer.ids == reference.encode(text, add_special_tokens=False).ids, ascii(text)
        if not {token["id"] for token in added} & set(answer.ids):
            assert answer.decoded == reference.decode(answer.ids), ascii(text)


@pytest.mark.parametrize("name", ["chatml", "qwen3", "llama3", "llama2"])
def test_fixture(name, tmp_path):
    assert_same(fixture(name), tmp_path, count=3000)


@pytest.mark.parametrize("scheme", ["first", "always", "never", "normalizer", "bytes", "prefix"])
def test_space_beside_an_added_token(scheme, tmp_path):
    description = fixture("qwen3" if scheme in ("bytes", "prefix") else "llama2")
    if scheme == "normalizer":  # As Llama 2 was first converted.
        steps = [
            {"type": "Prepend", "prepend": MARK},
            {"type": "Replace", "pattern": {"String": " "}, "content": MARK},
        ]
        description["normalizer"] = {"type": "Sequence", "normalizers": steps}
        description["pre_tokenizer"] = None
    elif scheme in ("bytes", "prefix"):
        description["added_tokens"][0]["content"] = "</s>"
        description["pre_tokenizer"]["pretokenizers"][1]["add_prefix_space"] = scheme == "prefix"
    else:
        description["pre_tokenizer"]["prepend_scheme"] = scheme
    flags = ("lstrip", "rstrip", "single_word", "normalized")
    token = next(token for token in description["added_tokens"] if token["content"] == "</s>")
    for values in itertools.product([False, True], repeat=len(flags)):
        token.update(zip(flags, values, strict=True))
        assert_same(description, tmp_path, count=100)


def test_overlapping_added_tokens(tmp_path):
    description = fixture("qwen3")
    for token, content in zip(
        description["added_tokens"], ["  ", "   ", "<x", "<x>", "e\u0301!"], strict=True
    ):
        token.update(content=content, normalized=content.endswith("!"))
    assert_same(description, tmp_path)


@pytest.mark.parametrize("name", ["chatml", "llama2"])
@pytest.mark.parametrize("unknown", ["dropped", "each", "fused"])
def test_characters_missing_from_the_vocabulary(name, unknown, tmp_path):
    description = fixture(name)
    model = description["model"]
    if name == "chatml":
        for byte in "\u0100\u0104\u0109":  # NUL, EOT and tab.
            model["vocab"][f"unused{byte}"] = model["vocab"].pop(byte)
    first = description["added_tokens"][0]["content"]
    model.update(
        unk_token=None if unknown == "dropped" else first,
        fuse_unk=unknown == "fused",
        byte_fallback=False,
    )
    assert_same(description, tmp_path)


@pytest.mark.parametrize(
    "step",
    [
        {"type": "Digits", "individual_digits": False},
        {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "first", "split": True},
        {"type": "Split", "pattern": {"String": "."}, "behavior": "Isolated", "invert": False},
    ],
)
def test_other_pre_tokenizers(step, tmp_path):
    description = fixture("llama2")
    steps = [step, description["pre_tokenizer"]]
    description["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    assert_same(description, tmp_path)
