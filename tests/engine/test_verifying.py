import pytest

from tests.support import ledgers
from tests.support.ledgers import differences

ONE_REWARD = "id = (SELECT min(id) FROM rewards WHERE run_id = $1 AND change <> 0)"
DAMAGE = {
    "UPDATE arms SET n = n + 1 WHERE run_id = $1 AND arm = 0": "in N and Q",
    "UPDATE arms SET q = q + 1e-9 WHERE run_id = $1 AND arm = 0": "in N and Q",
    "UPDATE arms SET memory = (SELECT memory FROM arms WHERE run_id = $1 AND arm = 0) WHERE run_id = $1": "Q",
    "UPDATE run_states SET late = late + 1 WHERE run_id = $1": "late rewards",
    "DELETE FROM run_states WHERE run_id = $1": "state is missing",
    f"DELETE FROM rewards WHERE run_id = $1 AND {ONE_REWARD}": "disagree with their own rewards",
    f"UPDATE rewards SET late = TRUE WHERE run_id = $1 AND {ONE_REWARD}": "disagree with their own rewards",
    "UPDATE outcomes SET total = total + 1 WHERE run_id = $1 AND goal = 'extra'": "disagree with their own",
    "DELETE FROM decisions WHERE run_id = $1 AND arm = 0": "rewards have lost their decision",
    "DELETE FROM vectors WHERE run_id = $1": "lost their chances",
    "UPDATE buckets SET total = total + 1 WHERE run_id = $1": "in the time series",
    "DELETE FROM sums WHERE run_id = $1 AND tally = 'reward'": 'sums "reward"',
    "DELETE FROM sums WHERE run_id = $1 AND tally = 'goal:0:extra'": 'sums "goal:0:extra"',
    "DELETE FROM sums WHERE run_id = $1 AND tally = 'segment:tier' AND part = 1": 'sums "segment:tier"',
}


@pytest.mark.parametrize("reward", [{}, {"type": "binary"}, {"missing": "ignore", "max": 20}], ids=str)
def test_a_sound_ledger_verifies_while_decisions_are_pending_and_arms_are_added(service, reward):
    key = ledgers.create(service, reward=reward)
    ledgers.fill(service, key)
    service.edit(key, arms=["d"])
    service.reward(service.choose(key, eligible=["d"]), reward=3)
    assert differences(service, key) == []
    service.act(key, "reset")
    assert differences(service, key) == []


def test_a_huge_refund_is_no_difference_and_hides_no_lost_reward(service):
    key = service.create(arms=["a"], sticky=False, reward={"window_seconds": ledgers.WINDOW})
    order = service.choose(key)
    service.reward(order, reward=1e12, event_id="order")
    for _ in range(40):
        service.reward(service.choose(key), reward=0.1)
    service.reward(order, reward=-1e12, event_id="refund")
    ledgers.settle(service)
    assert service.totals(key)[1] != 4, "rounding has left its mark"
    assert differences(service, key) == []
    ledgers.execute(
        service, "UPDATE arms SET q = q - 0.1 / n WHERE run_id = $1", ledgers.run_id(service, key)
    )
    assert "in N and Q" in differences(service, key)[0]


@pytest.mark.parametrize("damage", DAMAGE, ids=range(len(DAMAGE)))
def test_damage_is_found_and_named(service, damage):
    key = ledgers.create(service, policy={"type": "fixed"})
    ledgers.fill(service, key)
    ledgers.execute(service, damage, ledgers.run_id(service, key))
    assert DAMAGE[damage] in "\n".join(differences(service, key))
    assert service.admin.delete(f"/experiments/{key}", params={"confirm": key}).is_success
