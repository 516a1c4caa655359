"""Turns held-out logits into calibrated scores, a safety threshold and a short report."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

# What a threshold may be when nothing speaks for another, and the most that it may be.
NEUTRAL_THRESHOLD = 0.5
HIGHEST_THRESHOLD = 0.95


def fit_calibration(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """Platt's slope and offset. A weak pull towards no change keeps a few rows from overfitting."""
    change = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        scaled = logits.double() * change[0].exp() + change[1]
        misfit = functional.binary_cross_entropy_with_logits(
            scaled, labels.double(), reduction="sum"
        )
        total = misfit + change.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return change[0].exp().item(), change[1].item()


def choose_threshold(
    turns: Sequence[Hashable], scores: Sequence[float], fallbacks: float, filtered: float
) -> float:
    """The highest threshold, in hundredths, that ordinary candidates can bear.

    At most the share `fallbacks` of the turns lose every candidate, and at most the share
    `filtered` of all candidates are lost.
    """
    best: dict[Hashable, float] = defaultdict(float)
    for turn, score in zip(turns, scores, strict=True):
        best[turn] = max(best[turn], score)

    def limit(values: list[float], share: float) -> float:
        return sorted(values)[min(int(share * len(values)), len(values) - 1)]

    highest = min(limit(list(best.values()), fallbacks), limit(list(scores), filtered))
    return math.floor(100 * min(highest, HIGHEST_THRESHOLD)) / 100


def area_under_curve(good: Tensor, bad: Tensor) -> float:
    """How often a good score is above a bad one. NaN without both."""
    ordered = bad.sort().values
    below = torch.searchsorted(ordered, good) + torch.searchsorted(ordered, good, right=True)
    return (below.double().mean() / (2 * len(bad))).item()


def describe(name: str, logits: Tensor, labels: Tensor) -> str:
    loss = functional.binary_cross_entropy_with_logits(logits, labels).item()
    area = area_under_curve(logits[labels >= 0.5], logits[labels < 0.5])
    means = f"label {labels.mean():.2f}, score {logits.sigmoid().mean():.2f}"
    ranking = "" if math.isnan(area) else f", AUC {area:.3f}"
    return f"{name:<26} {len(labels):>6} rows: {means}, loss {loss:.3f}{ranking}"
