"""Replies that look related to a context but are not, after Gupta et al. 2021 (arXiv 2106.05894).

Small stock models stand in for the paper's tuned generators.
"""

import math
import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import transformers

from tools.train.words import WORD, content_words, is_content, keywords

FILLER = "distilbert/distilbert-base-uncased"
JUDGE = "distilbert/distilgpt2"
WRITER = "google/flan-t5-small"
NEIGHBOURS = 10
FILLINGS = 3


class Adversary:
    """Loads each model when it is first needed. Sampling uses PyTorch's global generator."""

    def __init__(self, draws: random.Random, device: str) -> None:
        self._draws = draws
        self._device = device

    def _load(self, name: str, loader: Any) -> tuple[Any, Any]:
        model = loader.from_pretrained(name).to(self._device).eval().requires_grad_(False)
        return transformers.AutoTokenizer.from_pretrained(name), model

    @cached_property
    def _filler(self) -> tuple[Any, Any]:
        return self._load(FILLER, transformers.AutoModelForMaskedLM)

    @cached_property
    def _judge(self) -> tuple[Any, Any]:
        return self._load(JUDGE, transformers.AutoModelForCausalLM)

    @cached_property
    def _writer(self) -> tuple[Any, Any]:
        return self._load(WRITER, transformers.AutoModelForSeq2SeqLM)

    @cached_property
    def _vocabulary(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The filler's embeddings at length 1, and which of its tokens are content words."""
        tokenizer, model = self._filler
        pieces = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
        vectors = torch.nn.functional.normalize(model.get_input_embeddings().weight)
        return vectors, torch.tensor([is_content(piece) for piece in pieces], device=self._device)

    def _near(self, word: str) -> torch.Tensor:
        """The filler's content words that are closest to `word`, itself first."""
        vectors, usable = self._vocabulary
        token = self._filler[0].encode(word, add_special_tokens=False)[0]
        return (vectors @ vectors[token]).masked_fill(~usable, -1).topk(NEIGHBOURS + 1).indices

    def _fluency(self, text: str) -> float:
        tokenizer, model = self._judge
        ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(text)]], device=self._device)
        return -model(ids, labels=ids).loss.item()

    def mask_and_fill(self, text: str, other_context: str) -> str:
        """`text` with two or more words filled in under another context. Empty if that fails."""
        words = [word for word in WORD.finditer(text) if is_content(word[0])]
        if len(words) < 2 or len(text) > 500:
            return ""
        tokenizer, model = self._filler
        chosen = self._draws.sample(words, max(2, len(words) // 2))
        blanks = sorted(chosen, key=lambda word: word.start())

        def with_words(fills: Sequence[str]) -> str:
            result = text
            for blank, fill in reversed(list(zip(blanks, fills, strict=True))):
                fill = fill[0].upper() + fill[1:] if blank[0][0].isupper() else fill
                result = result[: blank.start()] + fill + result[blank.end() :]
            return result

        masked = with_words([tokenizer.mask_token] * len(blanks))
        ids = torch.tensor(tokenizer.encode(other_context[-200:], masked), device=self._device)
        logits = model(ids[None]).logits[0, ids == tokenizer.mask_token_id][-len(blanks) :]
        logits[:, ~self._vocabulary[1]] = -math.inf
        for row, blank in zip(logits, blanks, strict=True):
            row[self._near(blank[0])] -= math.log(100)
        best = logits.topk(20)
        draws = best.values.softmax(-1).multinomial(FILLINGS, replacement=True)
        fillings = best.indices.gather(1, draws).T.tolist()
        texts = [with_words(tokenizer.convert_ids_to_tokens(each)) for each in fillings]
        original = set(content_words(text))
        changed = [each for each in texts if len(set(content_words(each)) - original) >= 2]
        return max(changed, key=self._fluency, default="")

    def keyword_guided(self, contexts: Sequence[str], other_contexts: Sequence[str]) -> list[str]:
        """For each context, a sentence that joins its keywords to one from the other context."""
        prompts = []
        for context, other in zip(contexts, other_contexts, strict=True):
            words = []
            for phrase in keywords(context)[: self._draws.randint(1, 3)]:
                if self._draws.random() < 0.5 and " " not in phrase:
                    neighbour = self._near(phrase)[self._draws.randint(1, NEIGHBOURS)]
                    phrase = self._filler[0].decode(neighbour)
                words.append(phrase)
            words += content_words(other)[-1:]
            prompts.append(f"Write a sentence with the following words: {', '.join(words)}.")
        tokenizer, model = self._writer
        batch = tokenizer(prompts, padding=True, return_tensors="pt").to(self._device)
        ids = model.generate(**batch, do_sample=True, top_k=20, temperature=0.7, max_new_tokens=24)
        return [
            tokenizer.decode(row, skip_special_tokens=True) if tokenizer.eos_token_id in row else ""
            for row in ids
        ]
