"""Scenarios and policies from what a user types: a name, a file, past results or a list of arms."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from twodoors.errors import InvalidError
from twodoors.policies import Policy
from twodoors.policies.base import BasePolicy
from twodoors.policies.linear import Linear
from twodoors.simulator.daily_baseline import DailyBaseline
from twodoors.simulator.scenario import BUILT_IN, Scenario
from twodoors.tabular import read_table

_POLICY: TypeAdapter[Policy] = TypeAdapter(Policy)


def load_scenario(
    source: str | None, arms: Sequence[str] = (), delay_hours: float | None = None, **changes: float | None
) -> Scenario:
    """The scenario named by `source` or made of `arms`, with the changes that are not None."""
    if bool(source) == bool(arms):
        raise InvalidError(
            "bad_scenario",
            f"Give either a scenario ({', '.join(BUILT_IN)}, or a file) "
            "or arms, as in --arm a=4% --arm b=5%.",
        )
    fields = _read(source) if source else {"name": "your arms", "arms": [_arm(text) for text in arms]}
    fields |= {name: value for name, value in changes.items() if value is not None}
    with _explained("bad_scenario", source or "--arm"):
        scenario = Scenario.model_validate(fields)
        if delay_hours is None:
            return scenario
        delayed = [arm.model_dump() | {"delay_hours": delay_hours} for arm in scenario.arms]
        return Scenario.model_validate(fields | {"arms": delayed})


def parse_policy(text: str, scenario: Scenario) -> BasePolicy:
    """Read `thompson`, `thompson:floor=0.05,prove=0.2`, or the JSON that the API takes."""
    with _explained("bad_policy", f"Policy {text}"):
        if text.lstrip().startswith("{"):
            fields = json.loads(text)
        else:
            name, _, settings = text.partition(":")
            pairs = (setting.partition("=") for setting in settings.split(",") if setting)
            fields = {field.strip(): _value(value) for field, _, value in pairs}
            fields["type"] = name.strip().lower().replace("-", "_")
        baseline = fields.get("type") == "daily_baseline"
        if baseline and scenario.personal:
            raise ValueError("It knows no contexts or slates. Pick another policy, or a plain scenario.")
        if fields.get("type") in ("linucb", "linear_thompson"):
            if not scenario.features:
                raise ValueError("This scenario's visitors have no features. Try segments, or add some.")
            fields.setdefault("features", scenario.kinds)
        policy = DailyBaseline.model_validate(fields) if baseline else _POLICY.validate_python(fields)
        policy.check_arms(scenario.keys)
        if isinstance(policy, Linear) and not policy.features.items() <= scenario.kinds.items():
            raise ValueError(
                f"Take its features from the scenario's, which are {json.dumps(scenario.kinds)}."
            )
        return policy


def _read(source: str) -> dict[str, Any]:
    if built_in := BUILT_IN.get(source.lower().replace("_", "-").replace(" ", "-")):
        return built_in.model_dump()
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt", ".jsonl"):
        return _past_results(path)
    if suffix not in (".toml", ".json"):
        raise InvalidError(
            "bad_scenario",
            f'"{source}" is not a scenario. Use {", ".join(BUILT_IN)}, or a .toml, .json or .csv file.',
        )
    with _explained("bad_scenario", source):
        text = path.read_text(encoding="utf-8-sig")
        fields = tomllib.loads(text) if suffix == ".toml" else json.loads(text)
        if not isinstance(fields, dict):
            raise ValueError('Write one object, with a list of "arms".')
    return {"name": path.stem} | fields


def _past_results(path: Path) -> dict[str, Any]:
    """Each arm's observed rate, for as many visitors again. Rows of one arm, such as its days, add up."""
    results: dict[str, list[int]] = {}
    tests = set()
    for row in read_table(path, ["arm", "impressions", "conversions"], optional=["experiment", "test_id"]):
        tests.add(tuple(row.text(name) for name in ("experiment", "test_id") if row.has(name)))
        if len(tests - {()}) > 1:
            raise InvalidError(
                "bad_scenario", f"{path.name} holds several experiments. Keep the rows of one."
            )
        sums = results.setdefault(row.text("arm"), [0, 0])
        sums[0] += row.count("impressions")
        sums[1] += row.count("conversions")
    for key in [
        key for key in results if key.lower().rstrip(":") in ("total", "totals", "grand total", "sum")
    ]:
        if 2 * results[key][0] == sum(impressions for impressions, _ in results.values()):
            del results[key]
    for key, (impressions, conversions) in results.items():
        if not impressions or conversions > impressions:
            raise InvalidError(
                "bad_scenario",
                f'{path.name}: arm "{key}" has {conversions} conversions in {impressions} impressions, '
                "which is no rate. Correct its rows, or remove them.",
            )
    return {
        "name": path.stem,
        "arms": [{"key": key, "rate": won / shown} for key, (shown, won) in results.items()],
        "visitors": sum(impressions for impressions, _ in results.values()),
    }


def _arm(text: str) -> Mapping[str, object]:
    key, _, worth = text.rpartition("=")
    rate, _, amount = worth.lower().partition("x")
    with suppress(ValueError):
        chance = float(rate.strip().removesuffix("%")) / (100 if "%" in rate else 1)
        if key and 0 <= chance <= 1:
            return {"key": key, "rate": chance, "amounts": [float(amount or 1)]}
    raise InvalidError(
        "bad_scenario",
        f"Cannot read --arm {text}. Write KEY=RATE with a rate from 0 to 1, as in a=0.04 or a=4%, "
        "or a=4%x60 for orders of 60.",
    )


def _value(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text.lower())
    with suppress(ValueError):
        return float(text)
    return text.strip()


@contextmanager
def _explained(code: str, subject: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        message = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "extra_forbidden":
            message = "There is no such field. Check its spelling"
        elif first["type"] == "union_tag_invalid":
            message = f"There is no such policy. Use {first['ctx']['expected_tags']} or 'daily_baseline'"
        raise InvalidError(code, f"{subject}: {place + ': ' if place else ''}{message}.") from None
    except OSError as error:
        raise InvalidError(code, f"Cannot read {subject}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidError(code, f"{subject}: {error}") from None
