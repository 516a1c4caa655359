"""Writes as many passages as you like, for timing `repartee index` and retrieval.

They draw their words from real passages, so each word is as common as it is there. One word in
twenty is instead a made-up one from a Zipf tail, as names are.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

TITLE_WORDS = 2
TEXT_WORDS = 100
TAIL_WORDS = 2_000_000
BLOCK = 5_000


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def generate(real: list[dict[str, Any]], count: int, path: Path) -> None:
    random = np.random.default_rng(0)
    words = [word for row in real for word in re.findall(r"\w+[.,]?", row["text"])]
    titles = [word for row in real for word in re.findall(r"\w+", row["title"])]
    common, title_words = np.array(words, dtype=object), np.array(titles, dtype=object)
    tail = np.array([f"x{rank:x}" for rank in range(TAIL_WORDS)], dtype=object)

    def draw(source: Any, size: tuple[int, int]) -> list[list[str]]:
        drawn = source[random.integers(len(source), size=size)]
        rare = random.random(size) < 0.05
        drawn[rare] = tail[(TAIL_WORDS ** random.random(rare.sum())).astype(int)]
        return drawn.tolist()

    with path.open("w") as file:
        for start in range(0, count, BLOCK):
            size = min(BLOCK, count - start)
            rows = zip(
                draw(title_words, (size, TITLE_WORDS)),
                draw(common, (size, TEXT_WORDS)),
                strict=True,
            )
            for title, text in rows:
                file.write(f'{{"title": "{" ".join(title)}", "text": "{" ".join(text)}"}}\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="JSON Lines, with title and text")
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    arguments = parser.parse_args()
    generate(read_rows(arguments.real), arguments.count, arguments.output)


if __name__ == "__main__":
    main()
