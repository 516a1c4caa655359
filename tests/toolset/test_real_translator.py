"""The translator with trained models."""

import pytest

from tests.server.harness import run_json

SENTENCES = ["The bus leaves at 11.", "We need 22 chairs for the party.", "My sister is 33 now."]


def translate(query, *flags):
    report = run_json("tool", *flags, query)
    assert report["errors"] == []
    [text] = [result["text"] for result in report["results"] if result["tool"] == "translator"]
    return text


def test_default_model():
    assert translate("hello in French") == "Bonjour"
    assert translate('How do you say "good night" in German?').lower() == "gute nacht"
    for language in ("French", "German", "Romanian"):
        text = translate(f"translate {' '.join(SENTENCES)} to {language}")
        assert 0 < text.find("11") < text.find("22") < text.find("33")
        assert "sister" not in text
    assert "cannot read" in run_json("tool", "你好，世界 in French")["errors"][0]


@pytest.mark.parametrize("name", ["google/flan-t5-small", "google-t5/t5-small"])
def test_greedy_output_is_that_of_transformers(name, translator_config):
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    sentences = [
        "The museum opens at nine and closes at five.",
        "We would like to book a table for four people.",
    ]
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = T5ForConditionalGeneration.from_pretrained(name)
    expected = []
    for sentence in sentences:
        inputs = tokenizer(f"translate English to German: {sentence}", return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=60, do_sample=False)[0]
        expected.append(tokenizer.decode(output, skip_special_tokens=True))
    flags = translator_config(f'model: "{name}" weights: "f32"')
    assert translate(" ".join(sentences) + " in German", *flags) == " ".join(expected)
