"""Checking everything that is kept as a total against the ledger, while the service runs."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from twodoors.domain.runs import Run
from twodoors.engine import states
from twodoors.engine.analysis import folding
from twodoors.engine.analysis.bucketing import KEPT_FOR, SERIES, WIDTHS
from twodoors.engine.analysis.folding import REWARD, Fold, Tally
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.upkeep.replay import WHOLE_LEDGER_SECONDS, ArmTotals, pruned_totals, replay, rounding
from twodoors.stats import OverlapSums
from twodoors.store import buckets, entries, tallies
from twodoors.store.database import Connection, Row
from twodoors.store.entries import END_OF_TIME
from twodoors.store.tallies import Cursor

_DECISIONS_A_PAGE = 2000
_SAME_SUM = 1e-10


class Audit(NamedTuple):
    run: Run
    decisions: int
    rewards: int
    differences: list[str]


async def verify(catalogs: CatalogCache) -> AsyncIterator[Audit]:
    """Each run has a snapshot of its own, so that none is held for longer than it must be."""
    for run_id in sorted((await catalogs.fresh()).runs):
        async with catalogs.read(WHOLE_LEDGER_SECONDS) as (connection, catalog):
            audit = await _audit(connection, run) if (run := catalog.runs.get(run_id)) else None
        if audit:
            yield audit


async def _audit(connection: Connection, run: Run) -> Audit:
    cursors = await tallies.cursors(connection, run.id)
    pruned = await pruned_totals(connection, run.id)
    whole, charted = deepcopy(pruned), deepcopy(pruned)
    charted_until = cursors.get(SERIES, Cursor()).position
    unsound, example, after = 0, 0, 0
    while page := await entries.page(connection, run.id, after, END_OF_TIME, _DECISIONS_A_PAGE):
        for entry in page:
            if not replay(run, entry, whole[entry.arm]):
                unsound, example = unsound + 1, example or entry.id
            replay(run, entry, charted[entry.arm], charted_until)
        after = page[-1].id
    strays = await entries.strays(connection, run.id)
    found = [f"{count} {fault}" for fault, count in strays.items()]
    if unsound:
        found.append(
            f"{unsound} decisions disagree with their own rewards, such as the one with id {example}"
        )
    found += await _check_state(connection, run, whole)
    for width in set(WIDTHS) - KEPT_FOR.keys():
        _, *columns = await buckets.summed(connection, run.id, width, 0, END_OF_TIME, END_OF_TIME)
        found += _compare(run, "the time series", zip(*columns, strict=True), charted)
    if not strays:
        for tally in await folding.tallies_of(connection, run):
            found += await _check_tally(connection, run, tally, tally.cursor(cursors), pruned)
    decisions, rewards, late = _counts(whole)
    return Audit(run, decisions, rewards + late, list(dict.fromkeys(found)))


def _counts(arms: Mapping[int, ArmTotals]) -> list[int]:
    return [sum(getattr(arm, name) for arm in arms.values()) for name in ("decisions", "rewards", "late")]


async def _check_state(connection: Connection, run: Run, whole: Mapping[int, ArmTotals]) -> list[str]:
    try:
        state = (await states.load(connection, [run], lock=False))[run.id]
    except states.StaleRunError:
        return ["its state is missing, or belongs to another revision of its settings"]
    stored = {"decisions": state.decisions, "applied rewards": state.rewards, "late rewards": state.late}
    learned = [(arm, served, n, n * q) for arm, (served, n, q) in enumerate(state.agent.totals())]
    return [
        *(
            f"it counts {count} {name}, but the ledger has {expected}"
            for (name, count), expected in zip(stored.items(), _counts(whole), strict=True)
            if count != expected
        ),
        *_compare(run, "N and Q", learned, whole),
        *_compare(run, "N and Q", await entries.arm_totals(connection, run.id), whole),
    ]


def _compare(run: Run, where: str, stored: Iterable[Row], ledger: Mapping[int, ArmTotals]) -> Iterator[str]:
    """`stored` holds rows of arm, served, N and total."""
    by_arm = {arm: sums for arm, *sums in stored}
    for arm, key in enumerate(run.arm_keys):
        served, n, total = by_arm.get(arm, (0, 0, 0.0))
        true = ledger.get(arm, ArmTotals())
        if (served, n) != (true.served, true.n) or not abs(total - true.total) <= true.slack:
            yield (
                f'arm "{key}" has {served:.0f} decisions, N = {n:.0f} and a sum of {total:.15g} in {where}, '
                f"but {true.served}, {true.n} and {true.total:.15g} in the ledger"
            )


async def _check_tally(
    connection: Connection, run: Run, tally: Tally, cursor: Cursor, pruned: Mapping[int, ArmTotals]
) -> list[str]:
    """Erasure takes contexts away, so a segment field is checked over all of its values together."""
    fold = Fold(tally._replace(field=None), Cursor(tally.since), {})
    while fold.cursor.position < cursor.position:
        await folding.fold_page(connection, run, [fold], cursor.position)
    empty = OverlapSums.empty(len(run.arm_keys))
    stored, true = (
        sum((part.sums for part in parts.values()), empty)
        for parts in (await tallies.parts(connection, run.id, tally.name), fold.parts)
    )
    where = f'the settled sums "{tally.name}"'
    if tally == REWARD:
        settled = defaultdict(ArmTotals, deepcopy(dict(pruned)))
        for arm, (served, n, total, _, moved, *_) in enumerate(np.transpose(true.totals).tolist()):
            settled[arm].served += int(served)
            settled[arm].n += int(n)
            settled[arm].total += total
            settled[arm].moved += moved
        rows = [(arm, *sums[:3]) for arm, sums in enumerate(np.transpose(stored.totals).tolist())]
        if found := list(_compare(run, where, rows, settled)):
            return found
    if any(arm.served for arm in pruned.values()):
        # Only their plain totals outlive pruned decisions.
        agree = bool((stored.totals.decisions >= true.totals.decisions).all())
    else:
        slack = rounding(true.totals.absolute.sum(), true.totals.decisions.sum())
        agree = all(
            np.allclose(one, other, rtol=_SAME_SUM, atol=slack)
            for one, other in zip(_arrays(stored), _arrays(true), strict=True)
        )
    return [] if agree else [f"{where} differ from what its settled decisions add up to"]


def _arrays(sums: OverlapSums) -> list[Any]:
    return [*sums.totals, sums.expected, sums.expected_variance, *sums.moments]
