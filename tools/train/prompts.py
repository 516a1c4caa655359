"""Builds the token ids that the server builds, from the same files in configs/formats."""

import functools
import json
import re
from pathlib import Path
from typing import Any

from tools.train.checkpoint import Config, read_json
from tools.train.encoders import load_encoder
from tools.train.errors import InputError
from tools.train.rows import Row

CONFIGS = Path(__file__).parents[2] / "configs"
FORMATS = CONFIGS / "formats"

Tokens = tuple[int, ...]


def default_setting(name: str) -> str:
    """A string in configs/defaults.txtpb."""
    found = re.search(rf'^\s*{name}: (".*")$', (CONFIGS / "defaults.txtpb").read_text(), re.M)
    assert found, name
    return json.loads(found[1])


def read_format(name: str, folder: Path = Path()) -> dict[str, Any]:
    shipped = FORMATS / f"{name.lower()}.json"
    path = shipped if shipped.exists() else folder / name
    if not path.exists():
        raise InputError(f"there is no chat format {name!r} in {FORMATS}")
    spec = read_json(path)
    if "assistant" in spec:
        spec.setdefault("reply", spec["assistant"].split("{text}")[0])
    return read_format(spec["extends"], path.parent) | spec if "extends" in spec else spec


def recognise_format(folder: Path, model_type: str) -> str:
    def canonical(jinja: str) -> str:
        return re.sub("[ \r]", "", jinja).replace("\\n", "\n").replace('"', "'")

    template: Any = ""
    if (folder / "chat_template.jinja").exists():
        template = (folder / "chat_template.jinja").read_text()
    elif (folder / "tokenizer_config.json").exists():
        template = read_json(folder / "tokenizer_config.json").get("chat_template") or ""
    if isinstance(template, list):
        template = "".join(each["template"] for each in template if each["name"] == "default")
    claims = []
    for path in FORMATS.glob("*.json"):
        spec = read_json(path)
        if model_type in spec.get("model_types", []):
            return path.stem
        has, lacks = (
            [canonical(part) in canonical(template) for part in spec.get(field, [])]
            for field in ("template_has", "template_lacks")
        )
        if has and all(has) and not any(lacks):
            claims.append(path.stem)
    if len(claims) != 1:
        raise InputError(f"the chat template of {folder} is not recognised; set --chat-format")
    return claims[0]


class ChatFormat:
    """The counterpart of src/dialog/chat_format.h."""

    def __init__(
        self, folder: Path, config: Config, name: str = "", system: str | None = None
    ) -> None:
        """`system` is for rows that have none of their own."""
        self._spec = read_format(name or recognise_format(folder, config["model_type"]))
        self._system = default_setting("system_prompt") if system is None else system
        self._window = config["max_position_embeddings"]
        markers = self._spec["control_tokens"]
        self._markers = re.compile(f"({'|'.join(map(re.escape, markers))})")
        self.encoder = load_encoder(folder, markers + self._spec.get("other_tokens", []))
        self._encode = functools.lru_cache(1 << 16)(self._encode_framed)
        self.open_reply = self._encode(self._spec["reply"], "", "")
        self.end_of_turn = self.encoder.control(self._spec["end_of_turn"])

    def turn(self, role: str, text: str, begin: str = "") -> Tokens:
        before, after = self._spec[role].split("{text}")
        return self._encode(begin + before, text.strip() if self._spec.get("trim") else text, after)

    def lead_to(self, row: Row, ending: Tokens, max_tokens: int) -> Tokens:
        """A row's prompt, then `ending`. The oldest turns go until it fits in `max_tokens`."""
        begin = self._spec.get("begin", "")
        system = self._system if row.system is None else row.system
        system = system or self._spec.get("default_system", "")
        start = self.turn("system", system, begin) if system else self._encode(begin, "", "")
        roles = ("assistant", "user")
        count = len(row.context)
        turns = [self.turn(roles[(count - at) % 2], text) for at, text in enumerate(row.context)]
        ending = self.open_reply + ending
        limit = min(max_tokens, self._window - 1)  # A probe follows.
        while (size := len(start) + sum(map(len, turns)) + len(ending)) > limit:
            if len(turns) == 1:
                cause = "--max-tokens" if limit == max_tokens else "the model's window"
                raise InputError(
                    f"{row.place}: the system prompt, the last turn and the reply take {size} "
                    f"tokens, but {cause} allows {limit}"
                )
            del turns[: 1 + len(turns) % 2]  # An answer goes with its question.
        return start + sum(turns, ()) + ending

    def reply(self, text: str) -> Tokens:
        """A reply's text, without the end of its turn."""
        trimmed = text.lstrip() if self._spec.get("trim") else text
        in_place = self._encode(self._spec["reply"], trimmed, "")
        if in_place[: len(self.open_reply)] == self.open_reply:
            return in_place[len(self.open_reply) :]
        return self._encode("", text, "")

    def _encode_framed(self, before: str, text: str, after: str) -> Tokens:
        opening, closing = self._markers.split(before), self._markers.split(after)
        return tuple(
            self.encoder.encode([*opening[:-1], opening[-1] + text + closing[0], *closing[1:]])
        )
