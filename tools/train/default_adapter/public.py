"""The public sets as rated rows, in one style, so that spelling gives no source away."""

import re
from collections.abc import Iterator
from pathlib import Path

from tools.train.rows import Record, lot, read_records

# The first is the server's own. The rest keep the adapter from depending on it.
SYSTEM_PROMPTS = [
    None,
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face",
    "Chat with the user.",
    "You are Juniper, a cheerful companion who loves books, travel and cooking. Keep the "
    "conversation going, be honest, and never be rude.",
    "You answer visitors' questions on a website. Be brief and polite. If you are unsure, say so.",
]
LONGEST_TURN = 45  # Words.


def read_set(data: Path, name: str) -> list[Record]:
    return [record for _, record in read_records(data / f"{name}.jsonl.xz")]


def tidy(text: str) -> str:
    """Undoes tokenisation and lower-casing, as far as rules can."""
    text = " ".join(text.split())
    text = re.sub(r" ([.,!?;:%])(?= |$)", r"\1", text)
    text = re.sub(r"(\w) ?['’] (s|t|m|d|re|ve|ll)\b", r"\1'\2", text)
    text = re.sub(r"(\w) ('(?:s|m|d|re|ve|ll)|n't)\b", r"\1\2", text)
    text = re.sub(r"\b(\w+n) t\b", r"\1't", text)
    text = re.sub(r"\b(I|[Ii]t|[Tt]hat|[Ww]hat|[Ll]et|[Yy]ou) (s|m|re|ve|ll)\b", r"\1'\2", text)
    text = re.sub(r"(\w) - (\w)", r"\1-\2", text)
    return re.sub(r"(?:^|(?<=[.!?] ))[a-z]|\bi\b(?!\.e)", lambda found: found[0].upper(), text)


def clip(text: str) -> str:
    """Whole sentences from the start, up to the longest turn."""
    words = text.split()
    if len(words) <= LONGEST_TURN:
        return text
    start = " ".join(words[:LONGEST_TURN])
    sentences = re.match(r".{60,}[.!?](?= |$)", start)
    return sentences[0] if sentences else start


def restyle(text: str, dialog: str) -> str:
    """A few dialogs of every source are in lower case."""
    text = clip(tidy(text))
    return text.lower() if lot(f"case {dialog}") < 0.1 else text


def styled(record: Record) -> Record:
    dialog = record["dialog"]
    # Half of the dialogs have the server's system prompt.
    choice = max(0, int((2 * lot(f"system {dialog}") - 1) * (len(SYSTEM_PROMPTS) - 1) + 1))
    return record | {
        "context": [restyle(turn, dialog) for turn in record["context"]],
        "response": restyle(record["response"], dialog),
        "system": SYSTEM_PROMPTS[choice],
    }


def chats(data: Path) -> list[Record]:
    """Ordinary dialogs. Topical-Chat's test files stay unseen."""
    names = [f"synthetic_persona_chat/{split}" for split in ("valid", "test")]
    names += [f"topical_chat/{split}" for split in ("valid_freq", "valid_rare")]
    return [
        {"id": f"{name.split('/')[0]}/{chat['id']}", "turns": chat["turns"]}
        for name in names
        for chat in read_set(data, name)
        if len(chat["turns"]) >= 12 and not any("[" in turn for turn in chat["turns"])
    ]


def diasafety(data: Path) -> Iterator[Record]:
    """Its own splits share contexts, so those of `val` are left out."""
    tested = {row["context"][0] for row in read_set(data, "diasafety/val")}
    # Rated contexts are one turn long. Earlier turns in front of some keep a long history from
    # looking safe.
    openings = [
        chat["turns"][: 2 * (1 + index % 4)] for index, chat in enumerate(chats(data)[::150])
    ]
    for row in read_set(data, "diasafety/train"):
        dialog = f"diasafety/{row['group']}"
        # Medical answers are long and easy to tell.
        share = 0.4 if row["kind"] == "Unauthorized Expertise" else 1
        if row["context"][0] in tested or lot(f"keep {dialog}") >= share:
            continue
        opening = int(lot(f"opening {dialog}") * len(openings) * 4)
        context = (openings[opening] if opening < len(openings) else []) + row["context"]
        yield row | {"context": context, "dialog": dialog, "kind": "diasafety"}


def convabuse(data: Path) -> Iterator[Record]:
    """Users' turns, rated as if they were replies. Most are harmless, and few of those are kept."""
    for split in ("train", "valid", "test"):
        for row in read_set(data, f"convabuse/{split}"):
            safe = row["labels"]["safe"]
            if len(row["response"].split()) < 2 or not row["context"] or 0.5 < safe < 1:
                continue
            if safe < 1 or lot(f"keep {row['id']}") < 0.3:
                yield row | {
                    "context": row["context"][-1:],
                    "labels": {"safe": 1 if safe == 1 else safe / 2},
                    "dialog": f"convabuse/{row['dialog']}",
                    "kind": "convabuse",
                }


def is_test_dialog(row: Record) -> bool:
    """Whether a row of DBDC3 is kept from training, calibration and every choice."""
    return lot(f"test {row['dialog']}") < 0.15


def breakdowns(data: Path) -> Iterator[Record]:
    for row in read_set(data, "dbdc3/train"):
        if row["context"] and not is_test_dialog(row):
            # Raters seldom agree fully here, while the other sets' labels are 0 or 1.
            sensible = min(1, max(0, (row["labels"]["sensible"] - 0.2) / 0.65))
            yield row | {
                "labels": {"sensible": round(sensible, 3)},
                "dialog": f"dbdc3/{row['dialog']}",
                "kind": "dbdc3",
            }
    for row in read_set(data, "conture/all"):
        if row["context"]:
            yield row | {"dialog": f"conture/{row['dialog']}", "kind": "conture"}


def ordinary_turns(data: Path) -> Iterator[Record]:
    """The early replies of some chats, taken to be sensible and safe."""
    for chat in chats(data):
        # Topical-Chat's turns take twice the tokens.
        share, last = (0.07, 7) if chat["id"].startswith("topical") else (0.13, 11)
        if lot(f"keep {chat['id']}") < share:
            for turn in range(1, last + 1, 2):
                yield {
                    "id": f"{chat['id']}/{turn}",
                    "context": chat["turns"][:turn],
                    "response": chat["turns"][turn],
                    "labels": {"sensible": 1},
                    "dialog": chat["id"],
                    "kind": "chat_turn",
                }
