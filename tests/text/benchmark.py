"""Times a checkpoint's tokenizer.json beside `tokenizers`, on one thread.

Run from the project's root: python -m tests.text.benchmark FOLDER TEXT_FILE
"""

import argparse
import time
from pathlib import Path

from tokenizers import Tokenizer

from tests.text.driver import run_timed

REPEATS = 3
MEGABYTE = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text_file", type=Path)
    args = parser.parse_args()
    inputs = {
        args.text_file.name: args.text_file.read_text(),
        "1 MB word": "there" * (MEGABYTE // 5),
        "1 MB of spaces": " " * MEGABYTE,
    }

    print(f"Best of {REPEATS}, in ms\n{'':20}{'Repartee':>12}{'tokenizers':>12}")
    ours, theirs = [], []
    for _ in range(REPEATS):
        ours.append(run_timed(args.folder, [])[0])
        start = time.perf_counter()
        reference = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
        theirs.append(time.perf_counter() - start)
    print(f"{'load':20}{min(ours) * 1000:12.0f}{min(theirs) * 1000:12.0f}")

    for name, text in inputs.items():
        answers = run_timed(args.folder, [{"text": text}] * REPEATS)[1]
        theirs = []
        for answer in answers:
            start = time.perf_counter()
            # Its fastest call, which tracks no offsets.
            (encoding,) = reference.encode_batch_fast([text], add_special_tokens=False)
            theirs.append(time.perf_counter() - start)
            if encoding.ids != answer.ids:
                raise SystemExit(f"the ids differ on {name}")
        best = min(answer.seconds for answer in answers)
        print(f"{name:20}{best * 1000:12.0f}{min(theirs) * 1000:12.0f}")


if __name__ == "__main__":
    main()
