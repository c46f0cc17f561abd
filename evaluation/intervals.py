"""Estimates with 95% intervals."""

import math
import random
from collections.abc import Sequence
from statistics import fmean, quantiles
from typing import NamedTuple

Z = 1.959964
RESAMPLES = 10_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def share(values: Sequence[int]) -> Estimate:
    """Wilson's interval, which is still wide at 0 of n and at n of n."""
    count, value = len(values), fmean(values)
    middle = value + Z**2 / (2 * count)
    reach = Z * math.sqrt(value * (1 - value) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return Estimate(value, max(0, (middle - reach) / scale), min(1, (middle + reach) / scale))


def share_difference(ours: Sequence[int], theirs: Sequence[int]) -> Estimate:
    """Newcombe's interval for paired shares: both Wilson intervals, combined through their correlation."""
    first, second = share(ours), share(theirs)
    correlation = _correlation(ours, theirs)

    def combined(one: float, other: float) -> float:
        return math.sqrt(max(0, one**2 + other**2 - 2 * correlation * one * other))

    value = first.value - second.value
    below = combined(first.value - first.low, second.high - second.value)
    above = combined(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above)


def mean(values: Sequence[int]) -> Estimate:
    """A percentile bootstrap, seeded so that a report can be printed again."""
    chance = random.Random(0)
    cuts = quantiles((fmean(chance.choices(values, k=len(values))) for _ in range(RESAMPLES)), n=40)
    return Estimate(fmean(values), cuts[0], cuts[-1])


def mean_difference(ours: Sequence[int], theirs: Sequence[int]) -> Estimate:
    return mean([one - other for one, other in zip(ours, theirs, strict=True)])


def _correlation(ours: Sequence[int], theirs: Sequence[int]) -> float:
    """Phi, shrunk when positive, so that arms that agree on every case still get an interval."""
    count, first, second = len(ours), sum(ours), sum(theirs)
    both = sum(one and other for one, other in zip(ours, theirs, strict=True))
    excess: float = both * count - first * second
    if excess > 0:
        excess = max(0, excess - count / 2)
    margins = first * (count - first) * second * (count - second)
    return excess / math.sqrt(margins) if margins else 0
