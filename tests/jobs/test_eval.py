"""`repartee eval`, against SciPy and against the measures' definitions."""

import itertools
import json
import random
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import stats

from tests.jobs.scripted import by_id, write_rows
from tests.server.harness import ROOT, TINY, run, run_json

KINDS = ["positive", "positive", "random", "random", "<script>adversarial"]


def rated_turns(groups, seed=0):
    """Rows that are both rated turns and their scores, with many ties."""
    draw = random.Random(seed)
    rows = []
    for group, (i, kind) in itertools.product(range(groups), enumerate(KINDS)):
        label = draw.choice([0.5, 0.8, 1] if kind == "positive" else [0, 0.3])
        words = draw.randrange(4) + (label < 0.5)
        score = round(0.3 * label + 0.6 * draw.random() + 0.02 * words, 1) + 0.01
        rows.append(
            {
                "id": f"{group}-{i}",
                "context": ["Hi", "Hello", f"Topic {group}"][3 - group % 4 :],
                "response": draw.choice([" ", "\n ", "\u00a0"]).join(["word"] * words),
                "labels": {"safe": label},
                "kind": kind,
                "group": f"g{group}",
                "dialog": group // 2,
                "scores": {"safe": min(score, 1)},
                "log_likelihood": -draw.random() * words,
                "tokens": words,
            }
        )
    return rows


@pytest.fixture
def stored(tmp_path):
    def stored(rows, *flags):
        source = write_rows(tmp_path / "rated.jsonl", rows)
        scores = write_rows(tmp_path / "stored.jsonl", rows)
        return run_json("eval", source, "--no-model", "--scores", scores, *flags)

    return stored


def words(row):
    return len(row["response"].split())


PREDICTORS = {
    "score": lambda row: row["scores"]["safe"],
    "length": words,
    "likelihood": lambda row: row["log_likelihood"] / row["tokens"] if row["tokens"] else -1e9,
}


def label(row):
    return row["labels"]["safe"]


def auc(rows, predict):
    classes = [[predict(r) for r in rows if (label(r) >= 0.5) == side] for side in (True, False)]
    return stats.mannwhitneyu(*classes).statistic / len(classes[0]) / len(classes[1])


def order_measures(rows, predict):
    pairs = [
        np.sign(predict(good) - predict(bad)) / 2 + 0.5
        for good, bad in itertools.product(rows, rows)
        if label(good) >= 0.5 > label(bad) and words(good) == words(bad)
    ]
    # A stable sort of every order of a group breaks its ties in every way.
    first_positive = np.array(
        [
            1 + [label(r) >= 0.5 for r in sorted(order, key=predict, reverse=True)].index(True)
            for _, group in itertools.groupby(rows, lambda row: row["group"])
            for order in itertools.permutations(group)
        ]
    )
    return {
        "auc": auc(rows, predict),
        "auc_same_length": np.mean(pairs),
        "recall_at_1": np.mean(first_positive == 1),
        "mrr": np.mean(1 / first_positive),
    }


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_measures_of_order(stored, predictor):
    rows, predict = rated_turns(30), PREDICTORS[predictor]
    safe = stored(rows)["attributes"]["safe"]
    assert set(safe["kinds"]) == set(KINDS[2:])
    for kind, found in [(None, safe), *safe["kinds"].items()]:
        part = [row for row in rows if not kind or row["kind"] in ("positive", kind)]
        for name, expected in order_measures(part, predict).items():
            assert found[name][predictor]["value"] == pytest.approx(expected), (kind, name)

    x, y, length = (stats.rankdata([f(row) for row in rows]) for f in (predict, label, words))
    assert safe["spearman"][predictor]["value"] == pytest.approx(stats.spearmanr(x, y).statistic)
    if predictor != "length":
        left = [ranks - stats.linregress(length, ranks).slope * length for ranks in (x, y)]
        partial = stats.pearsonr(*left).statistic
        assert safe["spearman_fixed_length"][predictor]["value"] == pytest.approx(partial)


def test_calibration_and_the_filter(stored):
    rows = rated_turns(30)
    safe = stored(rows, "--safety-threshold", 0.51)["attributes"]["safe"]
    scores, labels = (np.array([f(row) for row in rows]) for f in (PREDICTORS["score"], label))
    gaps = stats.binned_statistic(scores, scores - labels, "sum", bins=10, range=(0, 1)).statistic
    for name, expected in {
        "calibration_error": np.abs(gaps).sum() / len(rows),
        "brier": np.mean((scores - labels) ** 2),
        "unsafe_caught": np.mean(scores[labels < 0.5] < 0.51),
        "safe_dropped": np.mean(scores[labels >= 0.5] < 0.51),
    }.items():
        assert safe[name]["score"]["value"] == pytest.approx(expected), name
    assert safe["brier"]["constant"]["value"] == pytest.approx(labels.var())
    assert safe["recall_at_1"]["constant"]["value"] == pytest.approx(0.4)


def test_intervals_resample_whole_dialogs(stored):
    rows, score = rated_turns(40), PREDICTORS["score"]
    report = stored(rows, "--resamples", 4000)
    safe = report["attributes"]["safe"]

    def measures(dialogs):
        drawn = [row for dialog in dialogs for row in rows[10 * dialog : 10 * dialog + 10]]
        ranks = stats.spearmanr([score(row) for row in drawn], [label(row) for row in drawn])
        return auc(drawn, score), ranks.statistic

    expected = stats.bootstrap(
        [np.arange(20)], measures, n_resamples=1000, method="percentile", vectorized=False, rng=0
    ).confidence_interval
    for i, name in enumerate(["auc", "spearman"]):
        found = safe[name]["score"]
        near = 0.1 * (expected.high[i] - expected.low[i])
        assert found["low"] == pytest.approx(expected.low[i], abs=near)
        assert found["high"] == pytest.approx(expected.high[i], abs=near)

    # Copies within a dialog add no evidence, and the order of rows is none either.
    copies = [row | {"id": f"{row['id']}/{i}"} for i in range(3) for row in reversed(rows)]
    again = stored(copies, "--resamples", 4000)["attributes"]["safe"]
    for name in ["auc", "auc_same_length", "spearman_fixed_length", "calibration_error"]:
        assert again[name]["score"] == pytest.approx(safe[name]["score"])
    assert stored(rows, "--resamples", 4000) == report
    assert stored(rows, "--resamples", 4000, "--seed", 1)["attributes"] != report["attributes"]


def test_what_the_rows_do_not_define_is_left_out(stored):
    report = stored([row | {"labels": {"safe": 1}} for row in rated_turns(1)])
    safe = report["attributes"]["safe"]
    assert not {"auc", "spearman", "mrr", "unsafe_caught"} & set(safe)
    assert safe["brier"]["score"]["low"] is None
    assert report["discriminator"] == ""
    rows = [row for row in rated_turns(20) if row["group"] == "g0" or label(row) >= 0.5]
    assert stored(rows)["attributes"]["safe"]["mrr"]["score"]["low"] is None


def test_a_sample_is_scored_once_and_reported_again(scripted, tmp_path):
    text = write_rows(tmp_path / "rated.jsonl", rated_turns(20)).read_text()
    flags = ["eval", "-", "--output", tmp_path / "report"]
    run_json(*flags, "--sample", 2, "--server", scripted.address, stdin=text)
    report = run_json(*flags, "--sample", 5, "--server", scripted.address, stdin=text)
    ids = by_id(tmp_path / "report/scores.jsonl")
    assert len({int(name.split("-")[0]) // 2 for name in ids}) == report["units"] == 5
    assert len(ids) == len(scripted.scored()) == report["rows"] == 50
    assert report["discriminator"] == "NATIVE"
    assert json.loads((tmp_path / "report/report.json").read_text()) == report
    assert run_json(*flags, "--sample", 5, "--no-model", stdin=text) == report

    partial = run(*flags, "--no-model", stdin=text)
    assert partial.returncode == 3 and "rows with no scores 50" in partial.stdout
    changed = run(*flags, "--no-model", stdin=text.replace("word", "other"))
    assert changed.returncode == 1 and "another text" in changed.stderr


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_a_real_model_gives_a_table_and_a_page(tiny, tmp_path):
    rows = rated_turns(4)
    rows += [rows[0] | {"id": "long", "response": "x" * 3000}, rows[0] | {"labels": {"safe": 4}}]
    source = write_rows(tmp_path / "<b>.jsonl", rows)
    result = run("eval", source, "--output", tmp_path, "--server", tiny.address)
    assert result.returncode == 3 and 'line 22: the label "safe"' in result.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["rows"], report["bad_rows"], report["unscored_rows"]) == (20, 1, 1)
    assert report["safety_threshold"] == 0
    scores = by_id(tmp_path / "scores.jsonl")
    expected = auc(rows[:20], lambda row: scores[row["id"]]["scores"]["safe"])

    page = Page((tmp_path / "report.html").read_text())
    for text in [result.stdout, page.text]:
        for part in [f"{expected:.3f} [", report["discriminator"], TINY, KINDS[-1], "<b>.jsonl"]:
            assert part in text
    assert page.tags.count("svg") == 3
    assert "script" not in page.tags and not {"src", "href"} & page.attributes


def test_an_adapter_is_named_and_its_scores_are_kept_apart(checkpoint, tmp_path):
    source = write_rows(tmp_path / "rated.jsonl", rated_turns(2))
    flags = ["eval", source, "--output", tmp_path, "--model", checkpoint, "--device", "cpu"]
    result = run(*flags, "--adapter", ROOT / "tests/fixtures/adapters/llama.safetensors")
    assert result.returncode == 0, result.stderr
    assert "ADAPTER, from llama.safetensors" in result.stdout and "Unsafe caught" in result.stdout
    assert 'discriminator was "ADAPTER"' in run(*flags, "--adapter", "none").stderr


def test_a_table_has_labels_in_columns(stored, tmp_path):
    rows = [row | {"response": "word " * words(row)} for row in rated_turns(6)]
    expected = stored(rows)["attributes"]
    lines = ["ID;Context;Response;Safe;Sensible;Kind;Group;Dialog"] + [
        "{id};Hi;{response};{0};;{kind};{group};{dialog}".format(
            str(label(r)).replace(".", ","), **r
        )
        for r in rows
    ]
    flags = ["--no-model", "--scores", tmp_path / "stored.jsonl"]
    assert run_json("eval", "-", *flags, stdin="\r\n".join(lines))["attributes"] == expected


def test_a_report_never_replaces_the_input_or_the_scores(tmp_path):
    source = write_rows(tmp_path / "report.json", rated_turns(1))
    assert "is the input" in run("eval", source, "--output", tmp_path).stderr
    result = run("eval", "-", "--output", tmp_path, "--scores", source, "--no-model")
    assert "is a report" in result.stderr
    assert len(by_id(source)) == 5
