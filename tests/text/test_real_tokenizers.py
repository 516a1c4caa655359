"""Published tokenizers against `tokenizers`, `sentencepiece` and `apply_chat_template`."""

import json
from pathlib import Path

import pytest
import sentencepiece
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from tests.text.driver import FIXTURES, encode, random_texts, run_timed

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(model, *names):
    return [Path(hf_hub_download(model, name)) for name in names][0].parent


def assert_same_as_tokenizers(folder):
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts = random_texts(5000, ["<|endoftext|>", "<|im_end|>"]) + [Path(__file__).read_text()]
    for text, answer in zip(texts, encode(folder, texts), strict=True):
        assert answer.ids == reference.encode(text, add_special_tokens=False).ids, ascii(text)
        assert answer.decoded == reference.decode(answer.ids), ascii(text)


@pytest.mark.parametrize("model", [SMOLLM2, "openai-community/gpt2"])
def test_byte_level_bpe(model):
    assert_same_as_tokenizers(download(model, "tokenizer.json"))


@pytest.mark.parametrize("fixture", ["qwen3", "llama3"])
def test_other_families_settings_on_a_full_vocabulary(fixture, tmp_path):
    description = json.loads((download(SMOLLM2, "tokenizer.json") / "tokenizer.json").read_text())
    settings = json.loads((FIXTURES / fixture / "tokenizer.json").read_text())
    description.update(normalizer=settings["normalizer"], pre_tokenizer=settings["pre_tokenizer"])
    description["model"]["ignore_merges"] = settings["model"]["ignore_merges"]
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    assert_same_as_tokenizers(tmp_path)


def test_sentencepiece():
    folder = download("google/flan-t5-small", "spiece.model", "tokenizer.json")
    reference = sentencepiece.SentencePieceProcessor(model_file=str(folder / "spiece.model"))
    texts = random_texts(5000, [])
    for text, answer in zip(texts, encode(folder, texts), strict=True):
        assert answer.ids == reference.encode(text), ascii(text)
        assert answer.decoded == reference.decode(answer.ids), ascii(text)

    wrapper = Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts = ["</s>Hi", "</s> Hi", "</s>\nHi", "the<extra_id_0> sat"]
    for text, answer in zip(texts, encode(folder, texts), strict=True):
        assert answer.ids == wrapper.encode(text, add_special_tokens=False).ids, ascii(text)


def test_prompts_equal_apply_chat_template():
    folder = download(SMOLLM2, "tokenizer.json", "tokenizer_config.json")
    # This class follows tokenizer.json. AutoTokenizer rebuilds GPT-2's steps in its place.
    reference = PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        chat_template=json.loads((folder / "tokenizer_config.json").read_text())["chat_template"],
    )
    texts = iter(random_texts(2000, []))
    chats = [
        {"messages": [{"role": role, "content": next(texts)} for role in roles]}
        for roles in [["user"], ["system", "user"], ["user", "assistant", "user"]] * 300
    ]
    for chat, answer in zip(chats, run_timed(folder, chats)[1], strict=True):
        assert answer.ids == reference.apply_chat_template(
            chat["messages"], add_generation_prompt=True, return_dict=False
        ), ascii(chat)
