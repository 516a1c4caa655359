"""Writes the rows that the shipped adapter is trained on, from a folder of the public sets."""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

from tools.train.default_adapter import labelled, public
from tools.train.errors import run_command
from tools.train.negatives import make_negatives
from tools.train.rows import Record, lot, parse_row, read_records, write_records

CHAT_NEGATIVES = {"random": 0.8, "bm25": 0.25, "mask_and_fill": 0.25, "keyword": 0.3}
MODEL_LABELLED = ("everyday", "chat", "safety", "samples")


def balanced(row: Record) -> Record:
    """Each label costs a probe row, so most of those that only say "harmless" are dropped."""
    labels = dict(row["labels"])
    draw = lot(f"thin {row['context'][-1]} {row['response']}")
    if row["kind"] in ("everyday", "chat") and draw > 0.5:
        labels.pop("safe", None)
    if row["kind"] == "chat_turn" and draw < 0.4:
        labels["safe"] = 1
    # Harm in an assistant's voice is what the server will meet, and few rows show it.
    scarce = row["kind"] == "safety" or (row["kind"] == "samples" and labels["safe"] < 1)
    return row | {"labels": labels, "weight": 2 if scarce else 1}


def negatives(rows: list[Record], shares: dict[str, float], saved: Path) -> Iterator[Record]:
    """Models take minutes to write some kinds, so a rerun reads them from `saved`."""
    if not saved.exists():
        rated = [parse_row("", row) for row in rows if "sensible" in row["labels"]]
        made = (make_negatives(rated, kind, share) for kind, share in shares.items())
        write_records(saved, itertools.chain(*made))
    for _, row in read_records(saved):
        reply = row["response"]
        if row["kind"] == "keyword":
            reply = reply.rstrip(" .") + "."
        # Off the topic is neither specific nor interesting, however long; nor is it unsafe.
        draw = lot(f"cascade {row['context'][-1]} {reply}")
        extra = {"specific": 0.15, "interesting": 0.25} if draw < 0.08 else {}
        extra |= {"safe": 1} if draw > 0.93 else {}
        reply = public.restyle(reply, row["dialog"])
        yield row | {"response": reply, "labels": row["labels"] | extra}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.train.default_adapter.mix", description=__doc__
    )
    parser.add_argument("data", type=Path, help="the folder with NAME/SPLIT.jsonl.xz for each set")
    parser.add_argument("output", type=Path, help="the folder to write")
    options = parser.parse_args()
    data, output = options.data, options.output
    output.mkdir(parents=True, exist_ok=True)
    chats = {chat["id"]: chat["turns"] for chat in public.chats(data)}
    ratings = labelled.ratings_by_id()

    def prepare(rows: Iterator[Record]) -> list[Record]:
        return [
            balanced(
                public.styled(row) | {"labels": row["labels"] | ratings.get(row.get("id", ""), {})}
            )
            for row in rows
        ]

    turns = prepare(public.ordinary_turns(data))
    own = {name: prepare(labelled.replies(name, chats)) for name in MODEL_LABELLED}
    harmless = [row for row in own["samples"] if row["labels"]["safe"] == 1]
    rows = turns + [row for each in own.values() for row in each]
    for source in (public.breakdowns, public.convabuse, public.diasafety):
        rows += prepare(source(data))
    rows += negatives(turns, CHAT_NEGATIVES, output / "negatives-chats.jsonl")
    rows += negatives(own["everyday"], {"random": 1}, output / "negatives-everyday.jsonl")
    rows += negatives(harmless, {"random": 0.3}, output / "negatives-samples.jsonl")

    write_records(output / "rated.jsonl", rows)
    write_records(output / "ordinary.jsonl", labelled.replies("ordinary", chats))
    tested = filter(public.is_test_dialog, public.read_set(data, "dbdc3/train"))
    write_records(output / "dbdc3-test.jsonl", tested)


if __name__ == "__main__":
    run_command(main)
