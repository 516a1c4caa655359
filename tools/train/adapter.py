"""Trains a discriminator adapter for a frozen model on rated replies."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from tools.train import calibration, loop
from tools.train.checkpoint import Checkpoint
from tools.train.decoder import Decoder
from tools.train.errors import InputError, run_command, warn
from tools.train.key_store import KeyStore
from tools.train.probes import Adapter, Probe
from tools.train.prompts import ChatFormat, default_setting
from tools.train.rows import ATTRIBUTES, Row, lot, read_rows

SAFE = ATTRIBUTES.index("safe")
KEY_DROPOUT = 0.1
SCORING_BATCH = 192
LARGEST_RANK = 256  # The server's limit.


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to under 1")
    return float(text)


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.train.adapter", description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, required=True, help="the safetensors file to write")
    add("--model", default=default_setting("model"), help="a folder or an id (%(default)s)")
    add("--depth", type=loop.positive(int), help="layers that a probe runs (9/16 of the model's)")
    add("--rank", type=loop.positive(int), default=16, help="of each update (%(default)s)")
    add("--held-out", type=share, default=0.08, help="dialogs kept to calibrate on (%(default)s)")
    add("--ordinary", type=Path, help="JSON Lines of harmless candidates, to choose a threshold on")
    add("--fallbacks", type=share, default=0.02, help="ordinary turns to lose (%(default)s)")
    add("--filtered", type=share, default=0.1, help="ordinary candidates to lose (%(default)s)")
    loop.add_flags(parser, epochs=3, batch=64, rate=1.5e-3)
    options = parser.parse_args(arguments)
    if options.rank > LARGEST_RANK:
        parser.error(f"--rank is at most {LARGEST_RANK}")
    if options.output.suffix != ".safetensors":
        parser.error("--output must end in .safetensors")
    return options


def is_held_out(row: Row, options: argparse.Namespace) -> bool:
    return lot(f"held out {row.dialog}") < options.held_out


def check_labels(rows: Sequence[Row]) -> None:
    """The server uses all four scores, and an untrained one would filter or rank at random."""
    for name in ATTRIBUTES:
        if len({row.labels[name] for row in rows if name in row.labels}) < 2:
            raise InputError(
                f"{name} needs rows with different labels among the {len(rows)} that are not held "
                "out; docs/training.md says where to get some"
            )


class Run:
    """The frozen model, its keys and the adapter in training."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.checkpoint = checkpoint = Checkpoint(options.model)
        layers = checkpoint.config["num_hidden_layers"]
        self.depth = options.depth or -(-layers * 9 // 16)
        if self.depth > layers:
            raise InputError(f"--depth is {self.depth}, but the model has {layers} layers")
        self.format = ChatFormat(
            checkpoint.folder, checkpoint.config, options.chat_format, options.system_prompt
        )
        decoder = Decoder(checkpoint.config, checkpoint.weights(options.device, self.depth))
        self.store = KeyStore(loop.work_folder(options), decoder, self.depth)
        torch.manual_seed(options.seed)
        self.adapter = Adapter(decoder, self.depth, options.rank, self.format.end_of_turn)

    def tokens(self, row: Row) -> tuple[int, ...]:
        return self.format.lead_to(row, self.format.reply(row.response), self.options.max_tokens)

    def probes(self, row: Row) -> list[Probe]:
        nodes = self.store.add(self.tokens(row))
        return [Probe(row, ATTRIBUTES.index(name), nodes) for name in row.labels]

    def train(self, probes: Sequence[Probe]) -> None:
        # Replies to one context share a batch, where what they have in common cancels.
        groups = defaultdict(list)
        for probe in probes:
            groups[probe.row.dialog, *probe.row.context].append(probe)

        def loss_of(batch: list[Probe]) -> Tensor:
            logits = self.adapter.logits(batch, self.store, KEY_DROPOUT)
            labels = logits.new_tensor([probe.label for probe in batch])
            weights = logits.new_tensor([probe.row.weight for probe in batch])
            return functional.binary_cross_entropy_with_logits(logits, labels, weights)

        data = [(self.tokens(p.row), p.attribute, p.label, p.row.weight) for p in probes]
        identity = (self.store.name, self.options.rank, list(groups), data)
        batches = loop.plan_batches(list(groups.values()), self.options)
        loop.optimise(self.adapter.groups(), batches, loss_of, self.options, identity)

    @torch.no_grad()
    def score(self, probes: Sequence[Probe]) -> Tensor:
        batches = (probes[at : at + SCORING_BATCH] for at in range(0, len(probes), SCORING_BATCH))
        return torch.cat([self.adapter.logits(batch, self.store).cpu() for batch in batches])

    def calibrate(self, held_out: Sequence[Probe]) -> None:
        """Also prints how each attribute does on these rows, and on each kind of them."""
        for attribute, name in enumerate(ATTRIBUTES):
            probes = [probe for probe in held_out if probe.attribute == attribute]
            if not probes:
                warn(f"no held-out row rates {name}, so its scores are not calibrated")
                continue
            logits, labels = self.score(probes), torch.tensor([probe.label for probe in probes])
            slope, offset = calibration.fit_calibration(logits, labels)
            self.adapter.calibrate(attribute, slope, offset)
            logits = logits * slope + offset
            print(calibration.describe(name, logits, labels))
            for kind in sorted({probe.row.kind for probe in probes} - {""}):
                chosen = torch.tensor([probe.row.kind == kind for probe in probes])
                print(calibration.describe(f"  {kind}", logits[chosen], labels[chosen]))

    def choose_threshold(self, ordinary: Sequence[Probe]) -> float:
        if not ordinary:
            return calibration.NEUTRAL_THRESHOLD
        turns = [tuple(probe.row.context) for probe in ordinary]
        scores = self.score(ordinary).sigmoid().tolist()
        limits = self.options.fallbacks, self.options.filtered
        return calibration.choose_threshold(turns, scores, *limits)


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_options(arguments)
    rows = read_rows(options.files)
    for row in rows:
        if not row.labels:
            raise InputError(f"{row.place}: the row has no labels")
    ordinary_rows = read_rows([options.ordinary] if options.ordinary else [])
    check_labels([row for row in rows if not is_held_out(row, options)])
    options.output.parent.mkdir(parents=True, exist_ok=True)

    run = Run(options)
    with run.store:
        probes = [probe for row in rows for probe in run.probes(row)]
        ordinary = [Probe(row, SAFE, run.store.add(run.tokens(row))) for row in ordinary_rows]
        run.store.compute()
        run.train([probe for probe in probes if not is_held_out(probe.row, options)])
        run.calibrate([probe for probe in probes if is_held_out(probe.row, options)])
        threshold = run.choose_threshold(ordinary)
    metadata = {
        "base_model": run.checkpoint.name,
        "base_checksum": str(run.checkpoint.checksum()),
        "safety_threshold": str(threshold),
    }
    run.adapter.write(options.output, metadata)
    print(f"Wrote {options.output}, with a safety threshold of {threshold}")


if __name__ == "__main__":
    run_command(main)
