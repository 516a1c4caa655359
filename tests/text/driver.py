"""Runs text_driver, and makes text to give it."""

import json
import os
import random
import subprocess
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FIXTURES = Path(__file__).parents[1] / "fixtures" / "tokenizers"

WORDS = [
    *" \n\t\r\x0b\x0c\x00\x04\x1c\x85\xa0\u1680\u180e\u2003\u200b\u200d\u2028\u3000\ufeff\u2581",
    *["  ", "   ", "\r\n", "\n\n", " \n", " the", "the", " mountain", "Hello", "HTTPServer", "_x"],
    *["'s", "'S", "'\u017f", "'ll", "'RE", "\u2019t", "1", "2024", "3.14159", "\xb2\xbd\u2167"],
    *["...", "?!", "<", "|>", "</", "-->", "naïve", "e\u0301", "a\u0315\u0300\u05ae", "\u212b"],
    *["你好，世界", "こんにちは", "한국어", "\u1112\u1161\u11ab", "가\u11a7", "Привет", "ΟΔΟΣ"],
    *["مرحبا ١٢٣", "שָׁלוֹם", "नमस्ते", "\u0958", "สวัสดี", "🦊", "👩‍👩‍👧", "🇫🇷", "ﬁＡ①", "\u24b6"],
]


@dataclass
class Answer:
    ids: list[int]
    decoded: str
    seconds: float


def run_timed(
    folder: Path, requests: list[dict[str, Any]], *args: str
) -> tuple[float, list[Answer]]:
    """Returns the seconds that loading took, and an answer for each request."""
    program = Path(os.environ.get("REPARTEE_BIN", "build/bin")) / "text_driver"
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = subprocess.run([program, folder, *args], input=lines, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    load, *rows = map(json.loads, done.stdout.splitlines())
    return load, [Answer(ids, bytes.fromhex(text).decode(), seconds) for ids, text, seconds in rows]


def encode(folder: Path, texts: list[str]) -> list[Answer]:
    return run_timed(folder, [{"text": text} for text in texts])[1]


def random_texts(count: int, extra: list[str]) -> list[str]:
    """Seeded mixtures of awkward words, `extra`, and characters that Unicode has long had."""
    generator = random.Random(7)

    def part() -> str:
        draw = generator.random()
        if draw < 0.15 and extra:
            return generator.choice(extra)
        if draw < 0.85:
            return generator.choice(WORDS)
        character = chr(generator.randrange(0x3400))
        return "" if unicodedata.ucd_3_2_0.category(character) == "Cn" else character

    return ["".join(part() for _ in range(generator.randrange(12))) for _ in range(count)]
