"""Prints the GPU timings as Markdown tables, each figure beside the card's measured ceiling."""

from typing import Any

Record = dict[str, Any]


def show(header: list[str], rows: list[list[str]]) -> None:
    if rows:
        for row in [header, ["---"] * len(header), *rows]:
            print("| " + " | ".join(row) + " |")
        print()


def select(records: list[Record], **wanted: object) -> list[Record]:
    return [each for each in records if all(each.get(key) == wanted[key] for key in wanted)]


def kernel_row(kernel: Record, ceilings: Record) -> list[str]:
    least, bound = max(
        (kernel["bytes"] / ceilings["bytes_per_second"], "memory"),
        (kernel["flops"] / ceilings["flops_per_second"], "arithmetic"),
    )
    time = f"{kernel['seconds'] * 1e6:.1f}"
    return [kernel["kernel"], str(kernel["rows"]), time, f"{least / kernel['seconds']:.0%}", bound]


def stage_row(turn: Record, ceilings: Record) -> list[str]:
    prefill = turn["prefill_flops"] / turn["prefill_seconds"] / ceilings["flops_per_second"]
    step = turn["step_bytes"] / turn["step_seconds"] / ceilings["bytes_per_second"]
    return [
        turn["model"],
        turn["weights"],
        str(turn["context"]),
        f"{turn['turn_seconds'] * 1e3:.0f}",
        f"{turn['prefill_seconds'] * 1e3:.1f} ({prefill:.0%})",
        f"{turn['step_seconds'] * 1e3:.2f} ({step:.0%})",
        f"{turn['scoring_seconds'] * 1e3:.1f}",
    ]


def throughput_row(turn: Record, records: list[Record]) -> list[str]:
    case = {key: turn[key] for key in ("model", "context", "concurrency")}

    def rate(**variant: str) -> str:
        for other in select(records, **case, **variant):
            cell = f"{other['turns_per_second']:.2f}"
            if "layout" in other:
                cell += f" ({turn['turns_per_second'] / other['turns_per_second']:.2f}x)"
                if other["at_once"] < other["concurrency"]:
                    cell += f", {other['at_once']} fit"
            return cell
        return "not run"

    return [
        *map(str, case.values()),
        rate(weights="bf16", sharing="shared"),
        rate(sharing="unshared"),
        rate(weights="int8"),
        rate(layout="forked"),
        rate(layout="masked"),
    ]


def show_timings(records: list[Record]) -> None:
    for ceilings in (each for each in records if "gpu" in each):
        print(
            f"{ceilings['gpu']} copies {ceilings['bytes_per_second'] / 1e12:.2f} TB/s and "
            f"multiplies {ceilings['flops_per_second'] / 1e12:.0f} TFLOP/s.\n"
        )
        show(
            ["Operation", "Rows", "Microseconds", "Of the ceiling", "Bound by"],
            [kernel_row(each, ceilings) for each in records if "kernel" in each],
        )
        show(
            ["Shape", "Weights", "Context", "Turn, ms", "Prefill, ms", "Step, ms", "Scoring, ms"],
            [
                stage_row(each, ceilings)
                for each in select(records, sharing="shared", concurrency=1)
            ],
        )
    turns = select(records, weights="bf16", sharing="shared")
    if turns:
        print("Turns a second. In brackets, bf16 Repartee's speed over PyTorch's.\n")
    variants = ["bf16", "Sharing off", "int8", "PyTorch, forked", "PyTorch, masked"]
    show(
        ["Shape", "Context", "At once", *variants],
        [throughput_row(each, records) for each in turns],
    )
