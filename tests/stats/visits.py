"""Sums of made-up traffic, for the tests of this folder."""

from dataclasses import replace

import numpy as np

from twodoors.stats import Design, OverlapSums, Totals, Traffic, analyse

DAY = 86400
NAMES = ["control", "green", "blue", *(f"arm-{i}" for i in range(3, 1000))]


def converted(counts, conversions):
    counts, conversions = np.asarray(counts, float), np.asarray(conversions, float)
    return Totals(counts, counts, *[conversions] * 4, np.minimum(conversions, 1))


def exactly(visitors, rates, split=None):
    """Conversions without noise."""
    split = np.full(len(rates), 1 / len(rates)) if split is None else np.array(split, float)
    counts = np.round(visitors * split)
    return OverlapSums.of_batch(split, converted(counts, np.round(counts * rates)))


def drawn(rng, visitors, rates, split, runs=()):
    vector = np.broadcast_to(np.array(split, float), (*runs, len(split)))
    counts = rng.multinomial(visitors, vector)
    return OverlapSums.of_batch(vector, converted(counts, rng.binomial(counts, rates)))


def paying(*rewards):
    """An even split in which each arm earned these rewards."""
    arms = np.repeat(np.arange(len(rewards)), [len(earned) for earned in rewards])
    even = np.full(len(rewards), 1 / len(rewards))
    return OverlapSums.fold(arms, np.concatenate(rewards), [even], np.zeros_like(arms))


def analysed(sums, *, retired=(), margin=None, goals=None, **traffic):
    """The analysis after two days with a one-day window, so that as many again are pending."""
    usual = Traffic(2 * int(sums.totals.decisions.sum()), 2 * DAY, DAY, int(sums.totals.nonzero.sum()))
    return analyse(sums, Design(NAMES[: sums.arms], retired, margin), replace(usual, **traffic), goals)
