"""JSON Lines and CSV as people save them, judged by what reaches the server."""

import csv
import io
import json
import random

import pytest

from tests.jobs.scripted import read_rows, score

TABLE = 'id,context,response\na,"Hi, you",Café\nb,"[""One"", ""Two""]","Say ""no""\nnow"\n'
SENT = [(["Hi, you"], "Café"), (["One", "Two"], 'Say "no"\nnow')]
LINES = "".join(
    json.dumps({"id": name, "context": context, "response": response}) + "\n"
    for name, (context, response) in zip("ab", SENT, strict=True)
)


@pytest.fixture
def read(scripted, tmp_path):
    def read(content, name="rows"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        result = score(scripted, tmp_path / name, tmp_path / "out", "--concurrency", 1)
        return result, read_rows(tmp_path / "out") if result.returncode != 1 else []

    return read


def table(separator, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(csv.reader(io.StringIO(TABLE)))
    return text.getvalue()


SAME = {
    "table": TABLE,
    "excel": "\ufeffsep=;\r\n" + table(";") + ";;\r\n",
    "tabs": table("\t", quoting=csv.QUOTE_ALL),
    "old mac": TABLE.replace("\n", "\r").rstrip(),
    "title": "Context,survey of May\n\n" + TABLE.replace("id,context", " ID , Context "),
    "fenced": "```csv\n" + TABLE.replace("a,", "  \na, ") + "```\n",
    "lines": LINES,
    "windows lines": "\ufeff" + LINES.replace("\n", "\r\n \r\n").replace('"id"', '"ID"'),
    "lone turn": LINES.replace('["Hi, you"]', '"Hi, you", "messages": null, "x": {"id": 1}'),
}


@pytest.mark.parametrize("name", SAME)
def test_same_rows(read, scripted, name):
    result, rows = read(SAME[name])
    assert (result.returncode, scripted.scored()) == (0, SENT)
    assert [row["id"] for row in rows] == ["a", "b"]


def test_whatever_python_writes_as_csv_is_read_back(read, scripted):
    draw = random.Random(2)
    cells = [
        "<" + "".join(draw.choices('ab,;"\n\t é', k=draw.randrange(9))) + ">" for _ in range(400)
    ]
    pairs = [(f"{i}{cells[i]}", cells[i + 200]) for i in range(200)]
    text = io.StringIO()
    csv.writer(text).writerows([("context", "response"), *pairs])
    result, rows = read(text.getvalue(), "rows.CSV")
    assert (result.returncode, scripted.scored()) == (0, [([c], r) for c, r in pairs])
    assert [row["id"] for row in rows] == [f"#{i + 1}" for i in range(200)]


def test_json_lines_are_known_past_a_bad_first_line(read, scripted):
    result, _ = read("// Saved in May\n" + LINES)
    assert (result.returncode, scripted.scored()) == (3, SENT)


def test_ids_come_back_as_given(read):
    ids = [0, 2**63, "007", 'é "\u2028']
    text = "\n".join(json.dumps({"id": i, "context": [], "response": ""}) for i in ids)
    assert [row["id"] for row in read(text)[1]] == ids
    assert "kept from before 4" in read(text)[0].stderr


BAD_LINES = {
    b"[1]": "one JSON object",
    b'{"context": ["\xe9"], "response": ""}': "not valid UTF-8",
    b'{"context": [1], "response": ""}': "list of strings",
    b'{"messages": [{"role": "user"}], "response": ""}': '"content"',
    b'{"context": "a", "messages": [1], "response": ""}': "not both",
    b'{"context": ["a"]}': 'no "response"',
    b'{"prompt": "a"}': 'no "context"',
    b'{"id": [1], "context": ["a"], "response": ""}': '"id" must be',
    b'{"id": 1, "ID": 2}': "twice",
    b'{"x": 1e999}': "too large",
    b'{"x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "nested too deeply",
    b'{"x": "\0"}': "NUL",
    b"x" * ((16 << 20) + 1): "over 16 MiB",
}
BAD_CELLS = {
    b'"Never closed,x': "not closed",
    b"Hi, you,x": "3 cells",
    b"\"['One', 'Two']\",x": "must be JSON",
    b"Caf\xe9,x": "not valid UTF-8",
    b"Alone": 'no "response"',
    b"a\0,x": "NUL",
}


@pytest.mark.parametrize(
    "first, good, bad",
    [
        (b"", b'{"context": ["a"], "response": "5\\" disk"}', BAD_LINES),
        (b"context,response", b'"a",5" disk', BAD_CELLS),
    ],
    ids=["lines", "table"],
)
def test_a_bad_row_costs_only_itself(read, scripted, first, good, bad):
    result, rows = read(b"\n".join([first, good, *(row + b"\n" + good for row in bad)]))
    assert result.returncode == 3
    assert scripted.scored() == [(["a"], '5" disk')] * (len(bad) + 1)
    errors = [row for row in rows if "error" in row]
    assert [row["line"] for row in errors] == list(range(3, 3 + 2 * len(bad), 2))
    for row, cause in zip(errors, bad.values(), strict=True):
        assert cause in row["error"]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "has no rows"),
        ("id,context\n", "has no rows"),
        ("prompt,answer\nHi,Hello\n", "id, context, messages, response"),
        ("context,Context\na,b\n", '"context" twice'),
        (json.dumps([{"context": ["a"]}], indent=1), "one JSON array"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(read, tmp_path, content, cause):
    result, _ = read(content)
    assert result.returncode == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()
