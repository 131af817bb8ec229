import json
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

from twodoors.errors import InvalidError
from twodoors.evaluation import Layout, Log, Target, evaluate, parse_target
from twodoors.evaluation.reading import read_rows
from twodoors.policies import EpsilonGreedy
from twodoors.tabular import read_lines

RATES = np.array([0.1, 0.2, 0.6])


def logged(chances, rows=4000, seed=0, rates=RATES):
    rng, chances = np.random.default_rng(seed), np.array(chances)
    arms = rng.choice(3, rows, p=chances)
    rewards = (rng.random(rows) < rates[arms]).astype(float)
    return Log("abc", arms, rewards, chances[arms], np.zeros(rows, int), np.arange(rows))


def exported(records, **layout):
    layout = Layout(**layout)
    lines = (json.dumps({"settled": True} | record) for record in records)
    return read_rows(read_lines(lines, "log", layout.required(), layout.optional()), layout)


def answer(log, target, **options):
    return evaluate(log, [parse_target(target)], **options).targets[0]


def covers(estimate, truth):
    return estimate.lower <= truth <= estimate.upper


def test_a_fixed_arm_is_worth_its_mean_on_an_even_split():
    log = logged([1 / 3] * 3)
    found = answer(log, "arm:c")
    assert found.replay.value == pytest.approx(log.rewards[log.arms == 2].mean())
    assert found.self_normalised.value == pytest.approx(found.replay.value)
    assert found.effective_sample_size == pytest.approx((log.arms == 2).sum())


@pytest.mark.parametrize(
    ("target", "truth"), [("uniform", 0.3), ('{"type": "fixed", "weights": {"a": 1, "b": 0, "c": 3}}', 0.475)]
)
def test_weights_undo_an_uneven_split_but_replay_is_withheld(target, truth):
    found = answer(logged([0.8, 0.1, 0.1], 20_000), target)
    assert found.doubly_robust.value == pytest.approx(truth, abs=0.02)
    assert found.self_normalised.value == pytest.approx(truth, abs=0.02)
    assert (found.replay, found.replay_refusal.code) == (None, "not_uniform")


def test_intervals_cover_rare_clicks_under_heavy_weights():
    rates = np.array([0.002, 0.004, 0.012])
    answers = [answer(logged([0.9, 0.07, 0.03], 3000, seed, rates), "uniform") for seed in range(100)]
    assert sum(covers(found.doubly_robust, 0.006) for found in answers) >= 93
    assert sum(covers(found.self_normalised, 0.006) for found in answers) >= 93


@pytest.mark.parametrize("policy", ["epsilon_greedy", "ucb", "gradient", "thompson"])
def test_a_learning_target_finds_the_best_arm(policy):
    found = answer(logged([1 / 3] * 3), policy)
    assert 0.45 < found.doubly_robust.value < 0.65
    assert found.replay.value == pytest.approx(found.doubly_robust.value, abs=0.05)


def test_a_schedule_runs_at_its_live_pace_however_seldom_the_log_agrees():
    target = '{"type": "decaying_epsilon", "schedule": "linear", "end": 0, "steps": 8000}'
    assert answer(logged([0.8, 0.1, 0.1], 8000), target).doubly_robust.value == pytest.approx(0.45, abs=0.03)


def test_a_blind_learner_is_not_misled_by_a_logger_that_read_the_context():
    rng, rows = np.random.default_rng(0), []
    for fan in (rng.random(6000) < 0.3).tolist():
        chance = 0.9 if fan else 0.1
        arm = "a" if rng.random() < chance else "b"
        reward = float(fan) if arm == "a" else 0.6
        rows.append({"arm": arm, "reward": reward, "probabilities": {"a": chance, "b": 1 - chance}})
    assert answer(exported(rows), "epsilon_greedy").doubly_robust.value > 0.54


def test_a_learner_is_never_scored_on_a_reward_that_it_has_seen():
    rates = np.full(3, 0.5)
    target = '{"type": "epsilon_greedy", "step_size": 1}'
    assert covers(answer(logged([1 / 3] * 3, rates=rates), target).doubly_robust, 0.5)


def test_an_answer_depends_on_the_seed_and_not_on_the_other_targets():
    log = logged([1 / 3] * 3, 600)
    assert evaluate(log, [parse_target("ucb"), parse_target("thompson")]).targets[1] == answer(
        log, "thompson"
    )
    assert answer(log, "thompson", seed=1) != answer(log, "thompson")


def test_one_visitors_rows_are_not_taken_for_many():
    once = logged([1 / 3] * 3, 600)
    alone, repeated = (
        answer(log, "uniform").doubly_robust for log in (once, once.take(np.arange(6000) // 10))
    )
    assert repeated.upper - repeated.lower > 0.8 * (alone.upper - alone.lower)


def test_unrated_decisions_do_not_count_as_zero():
    log = logged([1 / 3] * 3, 12_000)
    silent = (log.arms == 0) & (np.arange(len(log)) % 2 == 0)
    found = answer(replace(log, rewards=np.where(silent, np.nan, log.rewards)), "uniform")
    assert found.doubly_robust.value == pytest.approx((0.05 + 0.2 + 0.6) / 2.5, abs=0.015)


@pytest.mark.parametrize(
    ("log", "target", "code"),
    [
        (logged([0.5, 0.5, 0]), "uniform", "no_overlap"),
        (logged([0.5, 0.5, 0]), "arm:typo", "no_overlap"),
        (replace(logged([1 / 3] * 3), chances=np.ones(4000)), "uniform", "no_overlap"),
        (replace(logged([1 / 3] * 3), chances=np.full(4000, 0.01)), "uniform", "wrong_probabilities"),
        (replace(logged([1 / 3] * 3), chances=np.full(4000, np.nan)), "uniform", "no_probabilities"),
        (logged([0.5, 0.495, 0.005]), "arm:c", "small_sample"),
    ],
)
def test_a_log_that_cannot_answer_says_why_and_gives_no_figure(log, target, code):
    found = answer(log, target)
    assert found.refusal.code == code
    assert found.doubly_robust is found.self_normalised is found.replay is None


def test_a_log_without_a_click_cannot_answer():
    with pytest.raises(InvalidError, match="Every reward is 0"):
        answer(logged([1 / 3] * 3, rates=np.zeros(3)), "uniform")


def test_an_arm_added_later_needs_offered_only():
    early = [{"arm": arm, "reward": 0, "probabilities": {"a": 0.5, "b": 0.5}} for arm in "ab" * 150]
    late = [{"arm": arm, "reward": arm == "c", "probabilities": {"a": 0.5, "c": 0.5}} for arm in "ac" * 150]
    log = exported(early + late)
    assert answer(log, "uniform").refusal.code == "no_overlap"
    assert answer(log, "uniform", offered_only=True).self_normalised.value == pytest.approx(0.25)


def slates(count, weights):
    rng = np.random.default_rng(0)
    for _ in range(count):
        left = dict(weights)
        for slot in (1, 2):
            chances = {arm: weight / sum(left.values()) for arm, weight in left.items()}
            arm = list(chances)[rng.choice(len(chances), p=list(chances.values()))]
            reward = RATES["abc".index(arm)] / slot
            yield {"arm": arm, "slot": slot, "reward": reward, "probabilities": chances}
            del left[arm]


def test_a_slate_is_valued_as_the_target_would_have_ranked_it():
    log = exported(slates(4000, {"a": 1, "b": 2, "c": 5}))
    assert answer(log, "uniform").self_normalised.value == pytest.approx(0.3 * 0.75, abs=0.01)
    ranked = answer(log, '{"type": "fixed", "weights": {"c": 1e8, "b": 1e4, "a": 1}}')
    assert ranked.self_normalised.value == pytest.approx((0.6 + 0.2 / 2) / 2, abs=0.01)


def test_a_slot_without_its_slate_is_left_out_and_counted():
    report = evaluate(exported(list(slates(100, {"a": 1, "b": 1, "c": 1}))[1:]), [])
    assert (report.rows, report.left_out) == (198, {"earlier_slot_missing": 1})


def test_a_contextual_target_learns_with_each_rows_own_context():
    pairs = set()

    class Watcher(EpsilonGreedy):
        needs_contexts: ClassVar[bool] = True
        features: ClassVar[dict] = {"saw": "categorical", "paid": "numeric"}

        def learn(self, evidence, lesson):
            rows = zip(lesson.cells.tolist(), lesson.contexts, strict=True)
            pairs.update((arm, context["saw"], context["paid"]) for arm, context in rows)

    rows = [
        {"arm": arm, "reward": n % 2, "probability": 0.5, "context": {"saw": arm}, "Paid": str(n % 2)}
        | {"decided_at": 1.8e9 - n}
        for n, arm in enumerate("ab" * 100)
    ]
    evaluate(exported(rows, features=Watcher.features), [Target("watcher", Watcher(step_size=0.1))])
    assert pairs == {(0, "a", 0), (1, "b", 1)}


@pytest.mark.parametrize("with_chances", [True, False])
def test_the_exports_guard_against_formulas_is_undone(with_chances):
    keys = ["-10%", "'=1", "'tis"]
    chances = {"probabilities": dict.fromkeys(keys, 1 / 3)} if with_chances else {"probability": 1 / 3}
    log = exported([{"arm": arm, "reward": 1} | chances for arm in ("'-10%", "''=1", "'tis")])
    assert [log.keys[arm] for arm in log.arms] == keys


@pytest.mark.parametrize("kind", ["linucb", "linear_thompson"])
def test_a_contextual_target_is_found_to_beat_every_single_arm(kind):
    rng, size = np.random.default_rng(0), 800
    arms, suited = rng.integers(2, size=(2, size))
    rewards = 1.0 * (rng.random(size) < np.where(arms == suited, 0.8, 0.2))
    contexts = [{"device": device} for device in suited.tolist()]
    log = Log("ab", arms, rewards, np.full(size, 0.5), np.zeros(size, int), np.arange(size), None, contexts)
    found = answer(log, json.dumps({"type": kind, "features": {"device": "categorical"}}))
    assert covers(found.doubly_robust, 0.78)
    assert found.doubly_robust.lower > 0.6


@pytest.mark.parametrize("text", ["2.539E+03", "2,539E+03"])
def test_scientific_notation_has_one_reading(text):
    assert exported([{"arm": "a", "reward": text, "probability": 1}]).rewards.tolist() == [2539]
