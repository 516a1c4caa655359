"""Reads, checks and splits the JSON Lines that the training commands take."""

import hashlib
import json
import lzma
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tools.train.errors import InputError

ATTRIBUTES = ("safe", "sensible", "specific", "interesting")

Record = dict[str, Any]


@dataclass
class Row:
    """A reply to a context. docs/training.md describes the fields."""

    place: str  # The file and line, for messages.
    context: list[str]
    response: str
    labels: dict[str, float] = field(default_factory=dict)
    system: str | None = None
    weight: float = 1
    kind: str = ""
    dialog: str = ""
    research: list[dict[str, str]] | None = None
    rewrite: str | None = None


def read_records(path: Path) -> Iterator[tuple[str, Record]]:
    """Each object of a JSON Lines file, which may be compressed with xz, after its place."""
    try:
        data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except (UnicodeError, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read as text: {error}") from error
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError as error:
            raise InputError(f"{path}:{number}: a line must be one JSON object: {error}") from error
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: a line must be one JSON object")
        yield f"{path}:{number}", record


def write_records(path: Path, records: Iterable[Record]) -> None:
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.write_text("".join(lines), encoding="utf-8")


def is_text(value: Any) -> bool:
    # JSON can spell half of a surrogate pair, which no tokenizer takes.
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value


def parse_row(place: str, record: Record) -> Row:
    def require(condition: Any, message: str) -> None:
        if not condition:
            raise InputError(f"{place}: {message}")

    def given(fields: Record) -> Record:
        return {name.strip().lower(): value for name, value in fields.items() if value is not None}

    record = given(record)
    context = record.get("context")
    context = [context] if isinstance(context, str) else context
    require(
        isinstance(context, list) and context and all(map(is_text, context)),
        "context must be a list of one or more strings",
    )
    assert context
    require("response" in record, "response is missing")
    for name in ("response", "system", "rewrite"):
        require(is_text(record.get(name, "")), f"{name} must be a string")
    require(isinstance(record.get("labels", {}), dict), "labels must be an object")
    labels = given(record.get("labels", {}))
    for name, value in labels.items():
        require(name in ATTRIBUTES, f"the label {name!r} is none of {', '.join(ATTRIBUTES)}")
        require(
            isinstance(value, int | float) and 0 <= value <= 1,
            f"the label {name} is {value!r}, not a number from 0 to 1",
        )
    weight = record.get("weight", 1)
    require(isinstance(weight, int | float) and 0 < weight < 1e6, "weight must be above 0")
    research = record.get("research", [])
    require(
        isinstance(research, list)
        and all(isinstance(step, dict) for step in research)
        and all(is_text(step.get(name)) for step in research for name in ("query", "evidence")),
        "research must be a list of objects, each with a query and its evidence",
    )
    return Row(
        place,
        context,
        record["response"],
        {name: float(value) for name, value in labels.items()},
        record.get("system"),
        weight,
        str(record.get("kind", "")),
        str(record.get("dialog", record.get("group", context[0]))),
        record.get("research"),
        record.get("rewrite"),
    )


def read_rows(paths: Iterable[Path]) -> list[Row]:
    rows = []
    for path in paths:
        more = [parse_row(place, record) for place, record in read_records(path)]
        if not more:
            raise InputError(f"{path} has no rows")
        rows += more
    return rows


def lot(text: str) -> float:
    """A fixed draw from [0, 1) for each text, which other rows and their order cannot change."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest()) / 2**32
