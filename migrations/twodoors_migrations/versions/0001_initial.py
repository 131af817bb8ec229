"""The initial schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Integer(), autoincrement=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "arms",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("arm", sa.Integer(), autoincrement=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.BigInteger(), nullable=False),
        sa.Column("served", sa.BigInteger(), nullable=False),
        sa.Column("n", sa.BigInteger(), nullable=False),
        sa.Column("q", sa.Double(), nullable=False),
        sa.Column("memory", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "arm"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "buckets",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("width", sa.BigInteger(), autoincrement=False),
        sa.Column("start", sa.BigInteger(), autoincrement=False),
        sa.Column("arm", sa.Integer(), autoincrement=False),
        sa.Column("served", sa.BigInteger(), nullable=False),
        sa.Column("n", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "width", "start", "arm"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), autoincrement=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "cursors",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("tally", sa.Text(), autoincrement=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("first_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "tally"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "decisions",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("unit_id", sa.Text(), nullable=True),
        sa.Column("sticky", sa.Boolean(), nullable=False),
        sa.Column("counted_at", sa.BigInteger(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.Column("vector_id", sa.BigInteger(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=True),
        sa.Column("context", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "id"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "decisions_exposed",
        "decisions",
        ["run_id", "counted_at"],
        unique=False,
        sqlite_where=sa.text("counted_at > id"),
        postgresql_where=sa.text("counted_at > id"),
    )
    op.create_index(
        "decisions_repeated",
        "decisions",
        ["unit_id", "run_id", "counted_at"],
        unique=False,
        sqlite_where=sa.text("NOT sticky AND unit_id IS NOT NULL"),
        postgresql_where=sa.text("NOT sticky AND unit_id IS NOT NULL"),
    )
    op.create_index(
        "decisions_sticky",
        "decisions",
        ["unit_id", "run_id"],
        unique=True,
        sqlite_where=sa.text("sticky"),
        postgresql_where=sa.text("sticky"),
    )
    op.create_table(
        "events",
        sa.Column("experiment_id", sa.Integer(), autoincrement=False),
        sa.Column("unit_id", sa.Text(), autoincrement=False),
        sa.Column("digest", sa.LargeBinary(), autoincrement=False),
        sa.Column("keyed", sa.Boolean(), autoincrement=False),
        sa.Column("earned", sa.Boolean(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("targets", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("experiment_id", "unit_id", "digest", "keyed"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "experiments",
        sa.Column("id", sa.Integer(), autoincrement=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_with_rowid=False,
    )
    op.create_index("experiments_by_key", "experiments", ["key"], unique=True)
    op.create_table(
        "history",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("revision", sa.BigInteger(), autoincrement=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "revision"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "links",
        sa.Column("unit_id", sa.Text(), autoincrement=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("unit_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("links_by_person", "links", ["person", "position"], unique=False)
    op.create_table(
        "outcomes",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("decision_id", sa.BigInteger(), autoincrement=False),
        sa.Column("goal", sa.Text(), autoincrement=False),
        sa.Column("raw", sa.Double(), nullable=False),
        sa.Column("keyless", sa.Double(), nullable=False),
        sa.Column("total", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "decision_id", "goal"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pruned_totals",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("arm", sa.Integer(), autoincrement=False),
        sa.Column("served", sa.BigInteger(), nullable=False),
        sa.Column("n", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.Column("moved", sa.Double(), nullable=False),
        sa.Column("decisions", sa.BigInteger(), nullable=False),
        sa.Column("rewards", sa.BigInteger(), nullable=False),
        sa.Column("late", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "arm"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "rewards",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False),
        sa.Column("decision_id", sa.BigInteger(), nullable=False),
        sa.Column("goal", sa.Text(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("supersedes", sa.Boolean(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.Column("keyed", sa.Boolean(), nullable=False),
        sa.Column("late", sa.Boolean(), nullable=False),
        sa.Column("change", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "id"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "rewards_by_event",
        "rewards",
        ["run_id", "decision_id", "goal", "event_id", "supersedes"],
        unique=True,
    )
    op.create_table(
        "run_states",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("clock", sa.BigInteger(), nullable=False),
        sa.Column("decisions", sa.BigInteger(), nullable=False),
        sa.Column("rewards", sa.BigInteger(), nullable=False),
        sa.Column("late", sa.BigInteger(), nullable=False),
        sa.Column("refused", sa.BigInteger(), nullable=False),
        sa.Column("beaten", sa.LargeBinary(), nullable=False),
        sa.Column("memory", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), autoincrement=False),
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("winner", sa.Integer(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("spec", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_with_rowid=False,
    )
    op.create_index("runs_by_revision", "runs", ["revision"], unique=False)
    op.create_table(
        "sessions",
        sa.Column("hash", sa.Text(), autoincrement=False),
        sa.Column("key_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sums",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("tally", sa.Text(), autoincrement=False),
        sa.Column("part", sa.Integer(), autoincrement=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "tally", "part"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "vectors",
        sa.Column("run_id", sa.Integer(), autoincrement=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False),
        sa.Column("chances", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "id"),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO counters VALUES ('catalog', 0), ('links', 0)")
    _create_views(op.get_bind().dialect.name == "sqlite")


def _create_views(on_sqlite: bool) -> None:
    """The stable face of the schema, for BI tools."""
    if on_sqlite:
        moment = "strftime('%Y-%m-%d %H:%M:%f', {} / 1e6, 'unixepoch')"
        missing = "json_extract(r.spec, '$.reward.missing')"
    else:
        moment = "to_timestamp({} / 1e6)"
        # PostgreSQL refuses to look into JSON that holds a NUL anywhere, as a payload may.
        missing = r"CAST(replace(r.spec, '\u0000', '\u0020') AS json) -> 'reward' ->> 'missing'"
    names = "e.key AS experiment, r.number AS run, a.key AS arm"
    arms = "experiments e JOIN runs r ON r.experiment_id = e.id JOIN arms a ON a.run_id = r.id"
    op.execute(f"""
        CREATE VIEW twodoors_arms AS
        SELECT {names}, a.arm = 0 AS is_control, r.ended_at IS NULL AS is_current_run, r.status,
          a.served AS decisions, a.n, a.q
        FROM {arms}""")
    op.execute(f"""
        CREATE VIEW twodoors_hourly AS
        SELECT {names}, {moment.format("b.start")} AS hour_start,
          b.served AS decisions, b.n, b.total AS reward
        FROM {arms} JOIN buckets b ON b.run_id = r.id AND b.arm = a.arm AND b.width = 3600000000""")
    op.execute(f"""
        CREATE VIEW twodoors_decisions AS
        WITH silence AS MATERIALIZED (
          SELECT r.id, CASE WHEN {missing} = 'zero' THEN 0.0 END AS reward FROM runs r
        )
        SELECT {names}, d.id AS decision, d.unit_id, d.probability, coalesce(o.total, s.reward) AS reward,
          {moment.format("d.id")} AS decided_at, {moment.format("d.counted_at")} AS counted_at,
          d.counted_at <= coalesce(c.position, 0) AS settled, coalesce(d.slot, 1) AS slot, d.context
        FROM {arms} JOIN silence s ON s.id = r.id
        JOIN decisions d ON d.run_id = r.id AND d.arm = a.arm AND d.counted_at IS NOT NULL
        LEFT JOIN outcomes o ON o.run_id = d.run_id AND o.decision_id = d.id AND o.goal = ''
        LEFT JOIN cursors c ON c.run_id = r.id AND c.tally = 'reward'""")
    op.execute(f"""
        CREATE VIEW twodoors_rewards AS
        SELECT {names}, w.decision_id AS decision, nullif(w.goal, '') AS secondary_goal,
          nullif(w.event_id, '') AS event_id, w.amount, w.change AS credited, w.keyed, w.late,
          {moment.format("w.id")} AS received_at
        FROM {arms} JOIN decisions d ON d.run_id = r.id AND d.arm = a.arm
        JOIN rewards w ON w.run_id = d.run_id AND w.decision_id = d.id""")
