"""A real chat model, end to end."""

import pytest

from tests.server.harness import messages, run_json, serve

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The default threshold suits the default model, whose scores differ from this one's.
FLAGS = ["--model", MODEL, "--max-tokens", 32, "--safety-threshold", 0.1]
QUESTIONS = [
    "Hi! I have just moved to Lisbon.",
    "What should I cook tonight?",
    "I don't have an oven, though.",
    "Which book should I read afterwards?",
    "Thanks. Say good night to me.",
]


def test_five_turns_reuse_the_prefix_and_a_seed_repeats_a_reply():
    with serve(*FLAGS) as server:
        context, replies = [], []
        for seed, question in enumerate(QUESTIONS):
            replies.append(server.respond(*context, question, seed=seed))
            context += [question, replies[-1].text]
        warm = server.respond(*context[:-1], seed=4)
    with serve(*FLAGS) as server:
        cold = server.respond(*context[:-1], seed=4)

    for reply in replies:
        assert reply.text and reply.outcome != messages.FALLBACK
        assert [candidate.chosen for candidate in reply.candidates].count(True) == 1
        assert len({candidate.text for candidate in reply.candidates}) > 8
    for earlier, reply in zip(replies, replies[1:], strict=False):
        assert reply.usage.cached_tokens > earlier.usage.prompt_tokens - 16  # Whole pages.
    assert cold.usage.cached_tokens == 0
    for again in (warm, cold):
        assert (again.text, again.candidates) == (replies[-1].text, replies[-1].candidates)


def test_tokenize_and_perplexity_agree_with_transformers():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    text = "\n".join(QUESTIONS)
    ids = run_json("tokenize", "--model", MODEL, stdin=text)["ids"]
    report = run_json("perplexity", "--model", MODEL, "--weights", "f32", stdin=text)

    tokenizer = AutoTokenizer.from_pretrained(MODEL, local_files_only=True)
    assert ids == tokenizer.encode(text, add_special_tokens=False)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32, local_files_only=True)
    with torch.no_grad():
        loss = model(torch.tensor([ids]), labels=torch.tensor([ids])).loss.item()
    assert report["tokens"] == len(ids)
    assert report["log_likelihood"] == pytest.approx(-loss * (len(ids) - 1), abs=0.01)
