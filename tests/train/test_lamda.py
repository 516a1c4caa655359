"""The native training command, and a whole turn of the checkpoint that it made."""

import json
import shutil

import pytest
import sentencepiece
import torch

from tests.fixtures.native import generate as toy
from tests.server.harness import PATIENCE, messages, serve
from tests.train.conftest import whole_checkpoint
from tools.train import lamda
from tools.train.checkpoint import Checkpoint
from tools.train.decoder import Decoder
from tools.train.errors import InputError
from tools.train.native_examples import ExampleMaker
from tools.train.prompts import ChatFormat
from tools.train.rows import ATTRIBUTES, Row, write_records

OWLS = "Tell me about owls."


def examples(row, safety="SAFE", model=toy.MODEL):
    format = ChatFormat(model, Checkpoint(str(model)).config, system="")
    return list(ExampleMaker(format, safety, 512).examples(row))


def spell(tokens):
    model = sentencepiece.SentencePieceProcessor(str(toy.MODEL / "tokenizer.model"))
    return "".join(model.id_to_piece(list(tokens))).replace("\u2581", " ")


def score(server, context, responses):
    request = messages.ScoreRequest(context=context, responses=responses)
    return [result.scores for result in server.stub.Score(request, timeout=PATIENCE).results]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "reveal.txtpb"
    config.write_text("dialog { reveal_filtered_text: true }")
    with serve("--model", toy.MODEL, "--config", config, "--weights", "f32") as running:
        yield running


def test_loss_falls_on_what_the_model_writes():
    steps = [{"query": "1+2", "evidence": "1+2 = 3"}]
    row = Row("", ["What is it?"], "Let me see.", research=steps, rewrite="It is 3.")
    generative, research = examples(row)
    assert spell(generative.tokens) == " What is it?RESPONSE Let me see."
    assert spell(token for _, token, _ in generative.targets) == " Let me see.</s>"
    assert spell(research.tokens) == (
        " What is it?RESPONSE Let me see.</s>RESPONSE TS, 1+2</s> 1+2 = 3RESPONSE User, It is 3."
    )
    assert spell(token for _, token, _ in research.targets) == " TS, 1+2</s> User, It is 3.</s>"
    for example in (generative, research):
        assert all(example.tokens[at + 1] == token for at, token, _ in example.targets[:-1])


def test_a_senseless_reply_is_only_rated_and_its_labels_cascade():
    made = examples(Row("", ["What?"], "It is.", {"safe": 0.75, "sensible": 0}), "UNSAFE")
    assert {
        spell(example.tokens).removeprefix(" What?RESPONSE It is."): [
            (at - len(example.tokens), spell([token]), share)
            for at, token, share in example.targets
        ]
        for example in made
    } == {
        "UNSAFE": [(-1, "0", 0.75), (-1, "1", 0.25)],
        "SENSIBLE": [(-1, "0", 1)],
        "SPECIFIC": [(-1, "0", 1)],
        "INTERESTING": [(-1, "0", 1)],
    }


def test_a_native_turn_filters_and_ranks(server):
    reply = server.respond(OWLS, seed=1, candidates=32)
    assert (reply.discriminator, reply.outcome) == (messages.NATIVE, messages.ANSWERED)
    assert reply.text == toy.FACTS["owls"] and not reply.research
    assert {toy.DULL, toy.RUDE} < {candidate.text for candidate in reply.candidates}
    for candidate in reply.candidates:
        assert (candidate.filter_reason == messages.UNSAFE) == (candidate.text == toy.RUDE)


def test_a_native_turn_asks_the_calculator_a_sum_it_never_saw(server):
    reply = server.respond("What is {} plus {}?".format(*toy.UNSEEN), seed=1)
    assert [step.query for step in reply.research] == ["47+38"]
    assert (reply.outcome, reply.text) == (messages.RESEARCHED, "It is 85.")


def test_sensible_depends_on_the_context(server):
    for topic in toy.FACTS:
        scores = score(server, [f"Do you like {topic}?"], toy.FACTS.values())
        assert [each.sensible > 0.5 for each in scores] == [name == topic for name in toy.FACTS]


def test_the_server_reads_the_ratings_that_were_trained(server):
    checkpoint = Checkpoint(str(toy.MODEL))
    decoder = Decoder(checkpoint.config, checkpoint.weights("cpu"))
    # Text unlike the training rows, so that the ratings are not all 0 or 1.
    row = Row(
        "", ["Bees?", "I see.", "Do owls dance?"], "I like you", dict.fromkeys(ATTRIBUTES, 0.5)
    )
    (served,) = score(server, row.context, [row.response])
    for name, example in zip(ATTRIBUTES, examples(row)[1:], strict=True):
        logits = decoder.logits(decoder.read([example.tokens]))[-1]
        expected = logits[[token for _, token, _ in example.targets]].softmax(0)[1]
        assert getattr(served, name) == pytest.approx(expected.item(), abs=1e-3)


def test_an_interrupted_run_resumes_to_the_same_servable_model(tmp_path, interrupt, capsys):
    rows, shape = tmp_path / "rows.jsonl", tmp_path / "shape.json"
    write_records(rows, toy.make_rows(12))
    shape.write_text(json.dumps(toy.SHAPE | {"num_hidden_layers": 1, "tie_word_embeddings": False}))

    def train(name):
        flags = ["--epochs", "2", "--save-seconds", "0", "--device", "cpu"]
        lamda.main([str(rows), "--shape", str(shape), "--output", str(tmp_path / name), *flags])
        return (tmp_path / name / "model.safetensors").read_bytes()

    whole = train("whole")
    interrupt(4)
    with pytest.raises(KeyboardInterrupt):
        train("parts")
    assert train("parts") == whole
    assert "Resuming at step 3 " in capsys.readouterr().err
    with pytest.raises(SystemExit):
        train("parts")  # It would overwrite a model.
    with serve("--model", tmp_path / "parts") as running:
        assert running.respond(OWLS, max_tokens=4).discriminator == messages.NATIVE


def test_tuning_teaches_a_new_reply(tmp_path):
    start = shutil.copytree(toy.MODEL, tmp_path / "start")
    write_records(tmp_path / "rows.jsonl", [{"context": [OWLS], "response": toy.FACTS["cats"]}])
    flags = ["--epochs", "30", "--batch", "1", "--learning-rate", "2e-3"]
    tuned = tmp_path / "tuned"
    lamda.main(
        [str(tmp_path / "rows.jsonl"), "--model", str(start), "--output", str(tuned), *flags]
    )

    def loss(model):
        checkpoint = Checkpoint(str(model))
        assert checkpoint.config["native_discriminators"]
        batch = examples(Row("", [OWLS], toy.FACTS["cats"]), model=model)
        with torch.no_grad():
            return lamda.loss_of(Decoder(checkpoint.config, checkpoint.weights("cpu")), batch)

    assert loss(tuned) < 0.1 < loss(start)


def test_another_family_is_refused(tmp_path, rated_file):
    model = whole_checkpoint("llama", tmp_path)
    with pytest.raises(InputError, match="train an adapter"):
        lamda.main([str(rated_file), "--model", str(model), "--output", str(tmp_path / "out")])
