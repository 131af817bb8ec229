import pytest

from twodoors.errors import InvalidError
from twodoors.policies import DecayingEpsilon, Fixed, Gradient, Thompson
from twodoors.simulator.scenario import BUILT_IN
from twodoors.simulator.sources import load_scenario, parse_policy

HEADER = "arm,impressions,conversions\n"


def from_file(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return load_scenario(str(folder / name))


def test_options_change_a_built_in_scenario():
    scenario = load_scenario("Slow Best", delay_hours=3, visitors=50, window_hours=None)
    assert (scenario.visitors, scenario.window_hours) == (50, 72)
    assert [arm.delay_hours for arm in scenario.arms] == [3, 3, 3]


def test_arms_are_read_as_rates_percentages_and_orders():
    scenario = load_scenario(None, ["a=0.04", "x=y=5%", "c=2%x60"])
    found = [(arm.key, arm.rate, arm.amounts) for arm in scenario.arms]
    assert found == [("a", 0.04, [1]), ("x=y", 0.05, [1]), ("c", 0.02, [60])]
    assert not scenario.feedback.binary


def test_toml_and_json_describe_the_same_scenario(tmp_path):
    toml = 'visitors = 500\narms = [{key = "a", rate = 0.1}, {key = "b", delay_hours = 2}]'
    json = '{"visitors": 500, "arms": [{"key": "a", "rate": 0.1}, {"key": "b", "delay_hours": 2}]}'
    scenario = from_file(tmp_path, "shop.toml", toml)
    assert scenario == from_file(tmp_path, "shop.json", json)
    assert (scenario.name, scenario.visitors, scenario.arms[1].delay_hours) == ("shop", 500, 2)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "old,2500,100\nnew,1500,90\n",
        HEADER + "old,2000,70\nnew,1500,90\nold,500,30\n",
        "\ufeffMarch\n\nConversions;Arm;Impressions\r\n100;old;2.500\r\n;;\r\n90;new;1.500\r\n190;Total;4.000\r\n",
    ],
)
def test_past_results_give_each_arm_its_rate(tmp_path, text):
    scenario = from_file(tmp_path, "past.csv", text)
    assert [(arm.key, arm.rate) for arm in scenario.arms] == [("old", 0.04), ("new", 0.06)]
    assert scenario.visitors == 4000


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("past.csv", HEADER + "a,10,11\nb,10,1", "11 conversions in 10"),
        ("past.csv", HEADER + "a,0,0\nb,10,1", "0 impressions"),
        ("past.csv", HEADER + "a,10,1", "at least 2"),
        ("past.csv", "test_id," + HEADER + "1,a,10,1\n2,b,10,1", "several experiments"),
        ("shop.toml", 'arms = [{key = "a", rat = 1}, {key = "b"}]', "arms.0.rat: There is no such field"),
        ("shop.toml", 'arms = [{key = "a"}, {key = "a"}]', 'Two arms are named "a"'),
        ("shop.toml", "visitors =", "shop.toml: Invalid"),
        ("shop.json", "[]", "one object"),
        ("shop.yaml", "", "is not a scenario"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InvalidError, match=cause):
        from_file(tmp_path, name, text)


@pytest.mark.parametrize("arm", ["a", "a=4", "a=nan", "=0.1", "a=0.1xlots"])
def test_a_bad_arm_is_refused_with_an_example(arm):
    with pytest.raises(InvalidError, match="a=4%"):
        load_scenario(None, [arm, "b=0.1"])


@pytest.mark.parametrize(
    ("text", "policy"),
    [
        ("thompson", Thompson()),
        (
            "decaying-epsilon:schedule=linear,steps=50,end=.05",
            DecayingEpsilon(schedule="linear", steps=50, end=0.05),
        ),
        ("gradient:baseline=False", Gradient(baseline=False)),
        ('{"type": "fixed", "weights": {"a": 2}}', Fixed(weights={"a": 2})),
    ],
)
def test_policies_are_read_by_name_with_fields_or_as_json(text, policy):
    assert parse_policy(text, BUILT_IN["three"]) == policy


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tompson", "no such policy.*'thompson'"),
        ("ucb:d=1", "no such field"),
        ("epsilon_greedy:epsilon=2", "less than or equal to 1"),
        ('{"type": "fixed", "weights": {"z": 2}}', "not an arm"),
        ("{", "Expecting"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidError, match=cause):
        parse_policy(text, BUILT_IN["three"])
