"""Tunes a `lamda` checkpoint, or trains a new one, to reply, to rate replies and to use tools."""

import argparse
import itertools
import json
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor

from tools.train import loop, new_model
from tools.train.checkpoint import Checkpoint, Config, Weights, fingerprint, read_config, read_json
from tools.train.decoder import Decoder
from tools.train.errors import InputError, run_command, warn
from tools.train.native_examples import Example, ExampleMaker, cascade
from tools.train.prompts import ChatFormat
from tools.train.rows import ATTRIBUTES, Row, read_rows

TOKENIZER_FILES = ("tokenizer*", "spiece.model", "added_tokens.json", "special_tokens_map.json")
# Embeddings and relative biases are of size 1, so the steps that suit a matrix hardly move them.
TABLE_RATE = 10


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.train.lamda", description=__doc__)
    parser.add_argument("--output", type=Path, required=True, help="the folder to write")
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--model", help="a `lamda` checkpoint to tune: a folder or an id")
    start.add_argument("--shape", type=Path, help="the config.json of a new model")
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    loop.add_flags(parser, epochs=3, batch=32, rate=3e-4)
    options = parser.parse_args(arguments)
    if options.output.exists() and any(options.output.iterdir()):
        parser.error(f"{options.output} is not empty")
    return options


def starting_point(options: argparse.Namespace, rows: Sequence[Row]) -> tuple[Path, Weights]:
    """A folder with the config and the tokenizer, and the first weights."""
    if options.model:
        checkpoint = Checkpoint(options.model)
        require_lamda(checkpoint.config, options.model)
        return checkpoint.folder, checkpoint.weights(options.device)
    config = read_config(options.shape)
    require_lamda(config, options.shape)
    folder = loop.work_folder(options) / "start"
    folder.mkdir(exist_ok=True)
    shutil.copyfile(options.shape, folder / "config.json")
    (folder / "tokenizer.model").write_bytes(new_model.train_tokenizer(rows, config["vocab_size"]))
    torch.manual_seed(options.seed)
    return folder, {n: w.to(options.device) for n, w in new_model.random_weights(config).items()}


def require_lamda(config: Config, name: object) -> None:
    if config["model_type"] != "lamda":
        raise InputError(f"{name} is a {config['model_type']} model; train an adapter for it")


def loss_of(decoder: Decoder, batch: list[Example]) -> Tensor:
    """Each example counts alike, so that one rating is not lost among a reply's many tokens."""
    batch = sorted(batch, key=lambda example: len(example.tokens))
    starts = itertools.accumulate((len(example.tokens) for example in batch), initial=0)
    places, tokens, weights = [], [], []
    for start, example in zip(starts, batch, strict=False):
        count = len({place for place, _, _ in example.targets})
        for place, token, weight in example.targets:
            places.append(start + place)
            tokens.append(token)
            weights.append(weight / count / len(batch))
    x = decoder.read([example.tokens for example in batch])
    logits = decoder.logits(x.index_select(0, torch.tensor(places, device=x.device)))
    wanted = torch.tensor(tokens, device=x.device)
    losses = torch.nn.functional.cross_entropy(logits, wanted, reduction="none")
    return losses @ losses.new_tensor(weights)


def train(decoder: Decoder, examples: Sequence[Example], options: argparse.Namespace) -> None:
    groups = []
    for name, weight in sorted(decoder.weights.items()):
        is_table = "embedding" in name or "relative_bias" in name
        decay = 0.05 if weight.dim() == 2 and not is_table else 0
        rate = TABLE_RATE if is_table else 1
        groups.append({"params": [weight.requires_grad_()], "lr": rate, "weight_decay": decay})
    batches = loop.plan_batches([[example] for example in examples], options)
    identity = (fingerprint(decoder.config, decoder.weights), examples)
    loop.optimise(groups, batches, lambda batch: loss_of(decoder, batch), options, identity)


def write(start: Path, changes: Config, weights: Weights, options: argparse.Namespace) -> None:
    """The folder appears whole or not at all."""
    partial = Path(f"{options.output.resolve()}.part")
    partial.mkdir(exist_ok=True)
    for path in (path for pattern in TOKENIZER_FILES for path in start.glob(pattern)):
        shutil.copyfile(path, partial / path.name)
    config = read_json(start / "config.json") | changes
    (partial / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    dtype = getattr(torch, options.dtype)
    tensors = {name: weight.detach().to("cpu", dtype) for name, weight in weights.items()}
    (partial / "model.safetensors").write_bytes(save(tensors))
    partial.replace(options.output.resolve())


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_options(arguments)
    rows = read_rows(options.files)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    start, weights = starting_point(options, rows)
    config = read_config(start / "config.json")

    rated = {name for row in rows for name in cascade(row.labels)}
    unrated = [name for name in ATTRIBUTES if name not in rated]
    was_native = bool(options.model and config.get("native_discriminators"))
    native = was_native or not unrated
    if not native:
        warn(f"no row rates {', '.join(unrated)}, so the server will prompt for every score")
    elif not was_native and all(row.research is None for row in rows):
        warn("no row has `research`, so serve this model with max_queries: 0")

    # The server gives a native checkpoint no system prompt of its own.
    system = "" if native and options.system_prompt is None else options.system_prompt
    safety = config.get("safety_attribute", "SAFE")
    format = ChatFormat(start, config, options.chat_format, system)
    maker = ExampleMaker(format, safety, options.max_tokens)
    examples = [example for row in rows for example in maker.examples(row)]
    counts = Counter(example.kind for example in examples)
    print("Examples:", ", ".join(f"{count} {kind}" for kind, count in counts.items()))

    train(Decoder(config, weights), examples, options)
    changes = {"native_discriminators": native} | ({"safety_attribute": safety} if native else {})
    write(start, changes, weights, options)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    run_command(main)
