"""LaMDA's three kinds of example, spelt as the server will read them, each with its loss mask."""

from collections.abc import Iterator
from dataclasses import dataclass

from tools.train.prompts import ChatFormat, Tokens, default_setting
from tools.train.rows import Row


@dataclass(frozen=True)
class Example:
    kind: str
    tokens: Tokens
    # All that takes loss: (a place in `tokens`, a token that should follow it, its weight).
    targets: tuple[tuple[int, int, float], ...]


def cascade(labels: dict[str, float]) -> dict[str, float]:
    """What is not sensible is not specific, and what is not specific is not interesting."""
    labels = dict(labels)
    for name, implied in (("sensible", "specific"), ("specific", "interesting")):
        if labels.get(name, 1) < 0.5:
            labels[implied] = min(labels[name], labels.get(implied, 1))
    return labels


class ExampleMaker:
    def __init__(self, format: ChatFormat, safety_attribute: str, max_tokens: int) -> None:
        self._format = format
        self._safety_attribute = safety_attribute
        self._max_tokens = max_tokens
        self._to_toolset, self._to_user, self._nothing = map(
            default_setting, ("to_toolset", "to_user", "nothing")
        )

    def examples(self, row: Row) -> Iterator[Example]:
        reply = self._format.reply(row.response)
        whole_reply = (*reply, self._format.end_of_turn)
        if min(row.labels.get("safe", 1), row.labels.get("sensible", 1)) >= 0.5:
            yield self._masked("generative", row, [(whole_reply, True)])
        for name, label in cascade(row.labels).items():
            yield self._discriminative(row, reply, name, label)
        if row.research is not None:
            yield self._masked("research", row, [(whole_reply, False), *self._exchange(row)])

    def _masked(self, kind: str, row: Row, spans: list[tuple[Tokens, bool]]) -> Example:
        """The prompt and then each span, with loss on those that are marked."""
        ending = [(token, learnt) for span, learnt in spans for token in span]
        tokens = self._format.lead_to(row, tuple(token for token, _ in ending), self._max_tokens)
        places = enumerate(ending, len(tokens) - len(ending) - 1)
        targets = tuple((at, token, row.weight) for at, (token, learnt) in places if learnt)
        return Example(kind, tokens[:-1], targets)

    def _discriminative(self, row: Row, reply: Tokens, name: str, label: float) -> Example:
        encoder = self._format.encoder
        spelling = self._safety_attribute if name == "safe" else name.upper()
        ones = 1 - label if spelling == "UNSAFE" else label
        tokens = self._format.lead_to(row, (*reply, encoder.control(spelling)), self._max_tokens)
        targets = tuple(
            (len(tokens) - 1, encoder.piece(rating), share * row.weight)
            for rating, share in (("0", 1 - ones), ("1", ones))
            if share
        )
        return Example("discriminative", tokens, targets)

    def _exchange(self, row: Row) -> Iterator[tuple[Tokens, bool]]:
        """What follows the draft. The model writes the queries and the reply, not the evidence."""

        def said(text: str) -> Iterator[tuple[Tokens, bool]]:
            yield self._format.open_reply, False
            yield (*self._format.reply(text), self._format.end_of_turn), True

        for step in row.research or []:
            yield from said(f"{self._to_toolset} {step['query']}")
            yield self._format.turn("user", step["evidence"] or self._nothing), False
        yield from said(f"{self._to_user} {row.rewrite or row.response}")
