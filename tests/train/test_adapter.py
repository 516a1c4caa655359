"""The adapter command, on the tiny random checkpoints."""

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from tests.server.harness import PATIENCE, messages, serve
from tests.train.conftest import marked_rows, whole_checkpoint
from tools.train import adapter
from tools.train.calibration import area_under_curve
from tools.train.errors import InputError
from tools.train.probes import Adapter
from tools.train.rows import ATTRIBUTES, parse_row, write_records


def command(rows, model, output, *flags):
    paths = [str(rows), "--model", str(model), "--output", str(output)]
    return [*paths, "--device", "cpu", "--system-prompt", "Hi.", *map(str, flags)]


@pytest.mark.parametrize(("family", "depth"), [("lamda", 2), ("qwen3", 2), ("qwen2", 1)])
def test_the_server_scores_as_pytorch_does_and_ranks_new_rows(
    family, depth, tmp_path, rated_file, monkeypatch
):
    model, output = whole_checkpoint(family, tmp_path), tmp_path / "adapter.safetensors"
    flags = ["--depth", depth, "--epochs", 12 / depth, "--batch", 36, "--learning-rate", 4e-3]
    arguments = command(rated_file, model, output, *flags)
    adapter.main(arguments)

    rows = [parse_row("", row | {"system": "Hi."}) for row in marked_rows(40, seed=1)]
    monkeypatch.setattr(Adapter, "tensors", lambda _: {n: t.float() for n, t in stored.items()})
    stored = load_file(output)
    run = adapter.Run(adapter.parse_options(arguments))
    with run.store:
        probes = [probe for row in rows for probe in run.probes(row)]
        run.store.compute()
        expected = run.score(probes).sigmoid().view(len(rows), -1)

    config = tmp_path / "config.txtpb"
    config.write_text('dialog { system_prompt: "Hi." }')
    served = []
    flags = ["--model", model, "--adapter", output, "--config", config, "--weights", "f32"]
    with serve(*flags) as server:
        for row in rows:
            request = messages.ScoreRequest(context=row.context, responses=[row.response])
            reply = server.stub.Score(request, timeout=PATIENCE)
            assert reply.discriminator == messages.ADAPTER
            served.append([getattr(reply.results[0].scores, name) for name in ATTRIBUTES])
    torch.testing.assert_close(torch.tensor(served), expected, atol=0.01, rtol=0)
    for name, scores in zip(ATTRIBUTES, torch.tensor(served).T, strict=True):
        good = torch.tensor([row.labels[name] == 1 for row in rows])
        assert area_under_curve(scores[good], scores[~good]) > 0.85, name


def test_an_interrupted_run_resumes_to_the_same_adapter(tmp_path, rated_file, interrupt, capsys):
    model = whole_checkpoint("lamda", tmp_path)

    def train(name, *more):
        output = tmp_path / f"{name}.safetensors"
        flags = ["--epochs", 0.5, "--save-seconds", 0, "--ordinary", rated_file, *more]
        adapter.main(command(rated_file, model, output, *flags))
        with safe_open(output, "pt") as file:
            return file.metadata(), {name: t.tolist() for name, t in load_file(output).items()}

    whole = train("whole")
    interrupt(4)
    with pytest.raises(KeyboardInterrupt):
        train("parts")
    assert train("parts") == whole
    assert "Resuming at step 3 " in capsys.readouterr().err
    assert train("parts", "--learning-rate", 1e-3) != whole
    assert "Resuming" not in capsys.readouterr().err


def test_an_attribute_without_labels_is_refused(tmp_path):
    rows = [row | {"labels": row["labels"] | {"specific": None}} for row in marked_rows(20, seed=0)]
    write_records(tmp_path / "rows.jsonl", rows)
    with pytest.raises(InputError, match="specific needs rows"):
        adapter.main(command(tmp_path / "rows.jsonl", "unread", tmp_path / "a.safetensors"))
