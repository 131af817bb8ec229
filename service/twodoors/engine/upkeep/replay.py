"""Recomputing totals from the ledger, by putting each decision's rewards through the rules again."""

import math
import sys
from collections import defaultdict
from dataclasses import dataclass

from twodoors.domain.rewards import Delivery, Outcome, rule
from twodoors.domain.runs import PRIMARY, Run
from twodoors.errors import TwodoorsError
from twodoors.store import pruning
from twodoors.store.database import Connection
from twodoors.store.entries import END_OF_TIME, Entry

WHOLE_LEDGER_SECONDS = 7 * 86400
"""The limit of a transaction that a command holds while it reads all that there is."""


@dataclass(slots=True)
class ArmTotals:
    """What some decisions add to their arm. The fields are the columns of `pruned_totals`."""

    served: int = 0
    n: int = 0
    total: float = 0.0
    moved: float = 0.0
    """The sum of the sizes of the changes to `total`."""
    decisions: int = 0
    rewards: int = 0
    late: int = 0

    @property
    def slack(self) -> float:
        return rounding(self.moved, self.served + self.rewards)


def rounding(moved: float, steps: float) -> float:
    """How far rounding can take a running sum.

    Each step errs by a fraction of the last place of the sum as it then stood, which a refund does not
    undo. The errors add up like a random walk, and this is over ten of its standard deviations.
    """
    return 4 * sys.float_info.epsilon * moved * math.sqrt(steps + 1)


async def pruned_totals(connection: Connection, run_id: int) -> defaultdict[int, ArmTotals]:
    rows = await pruning.totals(connection, run_id)
    return defaultdict(ArmTotals, {arm: ArmTotals(*sums) for arm, *sums in rows})


def replay(run: Run, entry: Entry, into: ArmTotals, until: int = END_OF_TIME) -> bool:
    """Add what the decision had brought by `until`, and say whether its rows are as the rules make them."""
    into.decisions += 1
    if entry.counted_at is None or entry.counted_at > until:
        return not entry.rewards and not entry.outcomes
    silence_is_zero = run.spec.reward.missing == "zero"
    into.served += 1
    into.n += silence_is_zero
    outcomes: dict[str, Outcome] = {}
    deliveries: dict[tuple[str, str], Delivery] = {}
    sound = True
    for at, goal, event_id, amount, keyed, late, stored_change in entry.rewards:
        if at > until:
            break
        before = outcomes.get(goal) or Outcome()
        delivery = Delivery(amount, keyed, at > entry.counted_at + run.window)
        try:
            status, after = rule(
                run.spec.reward, goal, before, delivery, deliveries.get((goal, event_id)), bool(event_id)
            )
        except TwodoorsError:
            after = None
        if after is None:
            sound = False
            continue
        outcomes[goal], deliveries[goal, event_id] = after, delivery
        change = (after.total or 0.0) - (before.total or 0.0)
        sound &= change == stored_change and late == delivery.late
        into.rewards += status == "applied"
        into.late += status == "late"
        if goal == PRIMARY:
            into.n += not silence_is_zero and before.total is None and after.total is not None
            into.total += change
            into.moved += abs(change)
    return sound and outcomes == entry.outcomes
