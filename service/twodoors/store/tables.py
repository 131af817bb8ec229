"""The schema. Times are microseconds since the Unix epoch, and JSON is text.

The ledger has no foreign keys: they would cost a look-up a row, and a deleted experiment's rows are swept
in small steps after it has gone.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.schema import SchemaItem

metadata = MetaData()


def _table(name: str, *items: SchemaItem) -> Table:
    # Without a rowid, SQLite keeps rows in the order of their key, and needs no second tree for it.
    return Table(name, metadata, *items, sqlite_with_rowid=False)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


counters = _table("counters", _key("name", Text), _required("value", BigInteger))

api_keys = _table(
    "api_keys",
    _key("id", Integer),
    _required("name", Text),
    _required("role", Text),
    _required("hash", Text),
    _required("created_at", BigInteger),
    Column("revoked_at", BigInteger),
)

# A dashboard sign-in, known by the hash of its cookie. It holds only while its key does.
sessions = _table(
    "sessions", _key("hash", Text), _required("key_hash", Text), _required("expires_at", BigInteger)
)

experiments = _table(
    "experiments",
    _key("id", Integer),
    _required("key", Text),
    _required("created_at", BigInteger),
    Index("experiments_by_key", "key", unique=True),
)

# A run whose experiment was deleted stays as a tombstone with no spec, so that every replica learns of it.
runs = _table(
    "runs",
    _key("id", Integer),
    _required("experiment_id", Integer),
    _required("number", Integer),
    _required("revision", BigInteger),
    _required("status", Text),
    Column("winner", Integer),
    _required("started_at", BigInteger),
    Column("ended_at", BigInteger),
    Column("spec", Text),
    Index("runs_by_revision", "revision"),
)

history = _table(
    "history",
    _key("run_id", Integer),
    _key("revision", BigInteger),
    _required("at", BigInteger),
    _required("action", Text),
    _required("actor", Text),
    _required("changes", Text),
)

# Whoever writes to a run first locks its row here, and leaves `clock` past every time that it stored.
run_states = _table(
    "run_states",
    _key("run_id", Integer),
    _required("revision", BigInteger),
    _required("clock", BigInteger),
    _required("decisions", BigInteger),
    _required("rewards", BigInteger),
    _required("late", BigInteger),
    _required("refused", BigInteger),
    _required("beaten", LargeBinary),
    _required("memory", LargeBinary),
)

arms = _table(
    "arms",
    _key("run_id", Integer),
    _key("arm", Integer),
    _required("key", Text),
    _required("changed_at", BigInteger),
    _required("served", BigInteger),
    _required("n", BigInteger),
    _required("q", Double),
    _required("memory", LargeBinary),
)

decisions = _table(
    "decisions",
    _key("run_id", Integer),
    _key("id", BigInteger),
    _required("secret", LargeBinary),
    _required("arm", Integer),
    Column("unit_id", Text),
    _required("sticky", Boolean),
    Column("counted_at", BigInteger),
    _required("probability", Double),
    _required("vector_id", BigInteger),
    Column("slot", Integer),
    Column("context", Text),
    _partial_index("decisions_sticky", "unit_id", "run_id", where="sticky", unique=True),
    _partial_index(
        "decisions_repeated", "unit_id", "run_id", "counted_at", where="NOT sticky AND unit_id IS NOT NULL"
    ),
    _partial_index("decisions_exposed", "run_id", "counted_at", where="counted_at > id"),
)

# Every arm's chance in a draw. Decisions drawn from the same chances share a row.
vectors = _table(
    "vectors", _key("run_id", Integer), _key("id", BigInteger), _required("chances", LargeBinary)
)

# The id is the time of arrival. `goal` is empty for the goal that steers, and `event_id` when none was sent.
# `change` is what the reward did to its decision's total.
rewards = _table(
    "rewards",
    _key("run_id", Integer),
    _key("id", BigInteger),
    _required("decision_id", BigInteger),
    _required("goal", Text),
    _required("event_id", Text),
    _required("supersedes", Boolean),
    _required("amount", Double),
    _required("keyed", Boolean),
    _required("late", Boolean),
    _required("change", Double),
    Index("rewards_by_event", "run_id", "decision_id", "goal", "event_id", "supersedes", unique=True),
)

# Each decision's rewards added up, so that the next one need not read them all.
outcomes = _table(
    "outcomes",
    _key("run_id", Integer),
    _key("decision_id", BigInteger),
    _key("goal", Text),
    _required("raw", Double),
    _required("keyless", Double),
    Column("total", Double),
)

# The decisions that an event sent by unit credited at its first delivery. `experiment_id` is 0 when it named
# only a goal. Goal and event id are hashed, since with the unit they could overflow a PostgreSQL index entry.
events = _table(
    "events",
    _key("experiment_id", Integer),
    _key("unit_id", Text),
    _key("digest", LargeBinary),
    _key("keyed", Boolean),
    _required("earned", Boolean),
    _required("received_at", BigInteger),
    _required("targets", Text),
)

# Linked ids share a `person`, which is the id that came first.
links = _table(
    "links",
    _key("unit_id", Text),
    _required("person", Text),
    _required("position", Integer),
    Index("links_by_person", "person", "position"),
)

# What pruned decisions had added to each arm, so that its totals can still be checked against the ledger.
pruned_totals = _table(
    "pruned_totals",
    _key("run_id", Integer),
    _key("arm", Integer),
    _required("served", BigInteger),
    _required("n", BigInteger),
    _required("total", Double),
    # The sum of the sizes of their rewards' changes, which bounds rounding.
    _required("moved", Double),
    _required("decisions", BigInteger),
    _required("rewards", BigInteger),
    _required("late", BigInteger),
)

# A tally holds exactly the decisions counted up to its `position`. It changes only together with its cursor.
cursors = _table(
    "cursors",
    _key("run_id", Integer),
    _key("tally", Text),
    _required("position", BigInteger),
    Column("first_at", BigInteger),
)

# A tally's `OverlapSums`: one part for a goal, and one for each value of a segment, named by its `label`.
sums = _table(
    "sums",
    _key("run_id", Integer),
    _key("tally", Text),
    _key("part", Integer),
    Column("label", Text),
    _required("data", LargeBinary),
)

# The decisions counted from `start` for `width` microseconds, with the N and the rewards they have so far.
buckets = _table(
    "buckets",
    _key("run_id", Integer),
    _key("width", BigInteger),
    _key("start", BigInteger),
    _key("arm", Integer),
    _required("served", BigInteger),
    _required("n", BigInteger),
    _required("total", Double),
)
