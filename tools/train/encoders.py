"""Tokenizers in which no text can become a control token, as in the server."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer

from tools.train.checkpoint import read_json
from tools.train.errors import InputError


class Encoder:
    def __init__(self, path: Path, pieces: dict[str, int], controls: dict[str, int]) -> None:
        self._path = path
        self._pieces = pieces
        self._controls = controls

    def piece(self, spelling: str) -> int:
        if spelling not in self._pieces:
            raise InputError(f"{self._path} lacks the token {spelling}")
        return self._pieces[spelling]

    def control(self, spelling: str) -> int:
        if spelling not in self._controls:
            raise InputError(f"{self._path} lacks the control token {spelling}")
        return self._controls[spelling]

    def encode(self, parts: Sequence[str]) -> list[int]:
        """`parts` are alternately plain text and the spelling of a control token."""
        raise NotImplementedError


class BytePairs(Encoder):
    """Control tokens get secret spellings, so that the library still sees a turn whole."""

    def __init__(self, path: Path, markers: Sequence[str]) -> None:
        settings = read_json(path)
        added = [token for token in settings["added_tokens"] if token["content"] in markers]
        controls = {token["content"]: token["id"] for token in added}
        super().__init__(path, settings["model"]["vocab"], controls)
        secret = secrets.token_hex(8)
        self._spellings = {id: secret + spelling for spelling, id in controls.items()}
        renamed = [token | {"content": self._spellings[token["id"]]} for token in added]
        changes = {"added_tokens": renamed, "truncation": None, "padding": None}
        self._tokenizer = Tokenizer.from_str(json.dumps(settings | changes))
        self._true_ids = {self._tokenizer.token_to_id(s): id for id, s in self._spellings.items()}

    def encode(self, parts: Sequence[str]) -> list[int]:
        text = "".join(
            self._spellings[self.control(part)] if index % 2 else part
            for index, part in enumerate(parts)
        )
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [self._true_ids.get(id, id) for id in ids]


class SentencePieces(Encoder):
    """User-defined symbols become control symbols, which the library never finds in text."""

    def __init__(self, path: Path) -> None:
        model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
        controls = {}
        for id, piece in enumerate(model.pieces):
            if piece.type in (piece.USER_DEFINED, piece.CONTROL):
                piece.type = piece.CONTROL
                controls[piece.piece] = id
        super().__init__(path, {piece.piece: id for id, piece in enumerate(model.pieces)}, controls)
        self._model = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())

    def encode(self, parts: Sequence[str]) -> list[int]:
        tokens: list[int] = []
        for index, part in enumerate(parts):
            tokens += [self.control(part)] if index % 2 else self._model.encode(part)
        return tokens


def load_encoder(folder: Path, markers: Sequence[str]) -> Encoder:
    path = folder / "tokenizer.json"
    if path.exists() and read_json(path)["model"]["type"] == "BPE":
        return BytePairs(path, markers)
    for name in ("tokenizer.model", "spiece.model"):
        if (folder / name).exists():
            return SentencePieces(folder / name)
    raise InputError(f"{folder} has no BPE tokenizer.json, tokenizer.model or spiece.model")
