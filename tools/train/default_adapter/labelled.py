"""Reads the model-labelled replies in labelled/.

`> a | b | c` starts a context of written turns, and `@ ID N` one that is the first N turns of a
public chat. Each line after it is a reply: four ratings, then its text, with `\\n` for a line
break. In public.txt the id of a row stands for the text. The ratings are safe, sensible, specific
and interesting, each from 0 to 4, or `-` for none.
"""

from collections.abc import Iterator
from pathlib import Path

from tools.train.rows import ATTRIBUTES, Record

FOLDER = Path(__file__).parent / "labelled"


def _lines(name: str) -> Iterator[tuple[str, str]]:
    for line in (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            mark, text = line.split(" ", 1)
            yield mark, text


def _labels(ratings: str) -> dict[str, float]:
    pairs = zip(ATTRIBUTES, ratings, strict=True)
    return {name: int(rating) / 4 for name, rating in pairs if rating != "-"}


def replies(name: str, chats: dict[str, list[str]]) -> Iterator[Record]:
    """`chats` has the turns of each public chat, by id."""
    start: Record = {}
    for mark, text in _lines(name):
        if mark == ">":
            start = {"context": text.split(" | "), "dialog": f"written/{text}"}
        elif mark == "@":
            chat, count = text.split()
            start = {"context": chats[chat][: int(count)], "dialog": chat}
        else:
            response = text.replace("\\n", "\n")
            yield start | {"response": response, "labels": _labels(mark), "kind": name}


def ratings_by_id() -> dict[str, dict[str, float]]:
    return {row: _labels(ratings) for ratings, row in _lines("public")}
