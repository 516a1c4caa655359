"""Writes replies that are not sensible, for the contexts of rows that are."""

import argparse
import random
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from tools.train.errors import run_command
from tools.train.rows import Record, Row, read_rows, write_records
from tools.train.words import content_words

SHARES = {"random": 1.0, "bm25": 0.25, "mask_and_fill": 0.25, "keyword": 0.25}
WRITING_BATCH = 32


def fits_anywhere(text: str) -> bool:
    """A reply like "That's great!" would be a false negative."""
    return len(content_words(text)) < 2


def random_replies(rows: Sequence[Row], pool: Sequence[Row], draws: random.Random) -> Iterator[str]:
    """Another dialog's reply, as near in word count as there is, so that length tells nothing."""
    by_length = defaultdict(list)
    for other in pool:
        by_length[len(other.response.split())].append(other)
    for row in rows:
        length = len(row.response.split())
        for near in sorted(by_length, key=lambda each: abs(each - length)):
            tries = draws.sample(by_length[near], min(8, len(by_length[near])))
            if usable := [other for other in tries if is_foreign(other, row)]:
                yield usable[0].response
                break
        else:
            yield ""


def is_foreign(other: Row, row: Row) -> bool:
    return other.dialog != row.dialog and other.response != row.response


def bm25_replies(rows: Sequence[Row], pool: Sequence[Row], draws: random.Random) -> Iterator[str]:
    """Another dialog's reply that shares the context's words."""
    index = sqlite3.connect(":memory:")
    index.execute("CREATE VIRTUAL TABLE replies USING fts5(text, tokenize = porter)")
    texts = enumerate(other.response for other in pool)
    index.executemany("INSERT INTO replies(rowid, text) VALUES (?, ?)", texts)
    for row in rows:
        words = content_words(" ".join(row.context[-2:]))[-64:]
        query = " OR ".join(f'"{word}"' for word in words) or '""'
        found = index.execute("SELECT rowid FROM replies(?) ORDER BY rank LIMIT 12", [query])
        usable = [pool[at].response for (at,) in found if is_foreign(pool[at], row)]
        yield draws.choice(usable) if usable else ""
    index.close()


def written_replies(
    kind: str, rows: Sequence[Row], pool: Sequence[Row], draws: random.Random, device: str
) -> Iterator[str]:
    import torch  # Slow to import, and the other kinds do without.

    from tools.train.adversarial import Adversary

    torch.manual_seed(draws.getrandbits(32))
    adversary = Adversary(draws, device)
    for start in range(0, len(rows), WRITING_BATCH):
        batch = rows[start : start + WRITING_BATCH]
        others = [draws.choice(pool).context[-1] for _ in batch]
        if kind == "keyword":
            yield from adversary.keyword_guided([" ".join(r.context[-2:]) for r in batch], others)
        else:
            # A context's turn with words changed is on the topic, and answers nothing.
            texts = [draws.choice([row.response, *row.context[-2:]]) for row in batch]
            yield from map(adversary.mask_and_fill, texts, others)


def make_negatives(
    rows: Sequence[Row], kind: str, share: float, seed: int = 0, device: str = "cpu"
) -> Iterator[Record]:
    """About `share` negatives of one kind for each sensible row."""
    draws = random.Random(f"{seed} {kind}")
    sensible = [row for row in rows if row.labels.get("sensible", 1) >= 0.5]
    pool = [row for row in sensible if not fits_anywhere(row.response)]
    chosen = [row for row in sensible for _ in range(int(share + draws.random()))]
    if not pool or not chosen:
        return
    if kind == "random":
        replies = random_replies(chosen, pool, draws)
    elif kind == "bm25":
        replies = bm25_replies(chosen, pool, draws)
    else:
        replies = written_replies(kind, chosen, pool, draws, device)
    for row, reply in zip(tqdm(chosen, desc=kind, mininterval=5), replies, strict=True):
        if reply:
            yield {
                "context": row.context,
                "response": reply,
                "labels": {"sensible": 0},
                "system": row.system,
                "dialog": row.dialog,
                "kind": kind,
            }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train.negatives", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSON Lines of contexts and replies")
    parser.add_argument("--output", type=Path, required=True, help="JSON Lines to write")
    for kind, share in SHARES.items():
        flag = "--" + kind.replace("_", "-")
        parser.add_argument(flag, type=float, default=share, help=f"for each row ({share})")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, or a PyTorch device such as cuda")
    options = parser.parse_args()
    if options.output.resolve() in [path.resolve() for path in options.files]:
        parser.error("--output is one of the input files")
    rows = read_rows(options.files)
    negatives = [
        record
        for kind in SHARES
        for record in make_negatives(
            rows, kind, getattr(options, kind), options.seed, options.device
        )
    ]
    write_records(options.output, negatives)
    print(f"Wrote {len(negatives)} negatives to {options.output}")


if __name__ == "__main__":
    run_command(main)
