"""The ledger's rewards, and each decision's outcome."""

from collections.abc import Collection, Mapping, Sequence

from twodoors.domain.rewards import Delivery, Outcome
from twodoors.store import tables
from twodoors.store.database import Connection, Row, indexed_by

OutcomeKey = tuple[int, int, str]
"""Run id, decision id and goal."""
DeliveryKey = tuple[int, int, str, str]
"""The same, and the event id."""

_EARLIER = """
SELECT o.run_id, o.decision_id, o.goal, o.raw, o.keyless, o.total, r.event_id, r.amount, r.keyed, r.late,
  r.supersedes
FROM outcomes o LEFT JOIN rewards r {index}
  ON r.run_id = o.run_id AND r.decision_id = o.decision_id AND r.goal = o.goal AND r.event_id = $4
WHERE o.run_id = $1 AND o.decision_id = $2 AND o.goal = $3
"""


async def earlier(
    connection: Connection, keys: Collection[DeliveryKey]
) -> tuple[dict[OutcomeKey, Outcome], dict[DeliveryKey, Delivery]]:
    """What these decisions have earned so far, and the last delivery of each of these events."""
    outcomes, deliveries = {}, {}
    query = _EARLIER.format(index=indexed_by(connection, "rewards_by_event"))
    for row in await connection.fetch_each(query, sorted(keys)):
        run_id, decision_id, goal, raw, keyless, total, event_id, amount, keyed, late, supersedes = row
        outcomes[run_id, decision_id, goal] = Outcome(raw, keyless, total)
        event = (run_id, decision_id, goal, event_id)
        if event_id is not None and (supersedes or event not in deliveries):
            deliveries[event] = Delivery(amount, keyed, late)
    return outcomes, deliveries


async def add(connection: Connection, rewards: Sequence[Row], outcomes: Mapping[OutcomeKey, Outcome]) -> None:
    await connection.insert(tables.rewards, rewards)
    await connection.insert(
        tables.outcomes, [key + outcome for key, outcome in outcomes.items()], replace=True
    )
