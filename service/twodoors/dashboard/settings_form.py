"""The form that creates an experiment and edits one."""

import inspect
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel

from twodoors.dashboard.controls import Control, Typed, control_of
from twodoors.dashboard.forms import Form
from twodoors.domain.edits import Patch
from twodoors.domain.experiments import AutoConclude, Options, RewardRules, Spec
from twodoors.policies import Policy

_POLICY_LABELS = {
    "epsilon_greedy": "ε-greedy",
    "decaying_epsilon": "Decaying ε",
    "fixed": "Fixed split",
    "ucb": "UCB",
    "thompson": "Thompson sampling",
    "linucb": "LinUCB",
    "linear_thompson": "Linear Thompson",
}
_REWORDED = {
    "features": {"help": "Context fields, one a line, as “country: categorical” or “cart: numeric”."}
}


@dataclass(frozen=True)
class PolicyChoice:
    label: str
    help: str
    controls: dict[str, Control]
    """By the policy's own name for each field."""


def _choice(name: str, model: type[BaseModel]) -> PolicyChoice:
    # What a policy requires or declares itself matters more than what it inherits.
    own, every = inspect.get_annotations(model), model.model_fields
    fields = sorted(every, key=lambda field: (not every[field].is_required(), field not in own))
    return PolicyChoice(
        _POLICY_LABELS.get(name, name.replace("_", " ").capitalize()),
        (inspect.getdoc(model) or "").partition("\n")[0].replace("`", ""),
        {
            field: control_of(model, field, f"policy.{name}.", **_REWORDED.get(field, {}))
            for field in fields
            if field != "type"
        },
    )


POLICIES = {
    (name := model.model_fields["type"].default): _choice(name, model)
    for model in get_args(get_args(Policy)[0])
}
KEY = control_of(Spec, "key", help="How your code names it. Letters, digits and _ . ~ -")
ARMS = Control("arms", "lines", "Arms", "One a line. The first is the control.", [])
NEW_ARMS = Control("arms", "lines", "Add arms", "One a line. Visitors who have an arm keep it.", [])
PAYLOADS = Control(
    "payloads", "json", "Payloads", 'JSON to return with each arm: {"green": {"color": "#0a0"}}', {}
)
CONFIRM = Control(
    "confirm",
    "text",
    "Type its key to confirm",
    "This destroys every run, with its decisions and rewards. To keep them, conclude it instead.",
)
_AUTO_CONCLUDE = "auto_conclude.min_duration_seconds"
_OPTIONS = (
    control_of(Spec, "description", kind="prose", help="What is being tested, and why."),
    control_of(
        RewardRules,
        "type",
        "reward.",
        help="Binary for clicks and sign-ups, shown as percentages. Numeric for amounts, such as revenue.",
    ),
    control_of(
        RewardRules,
        "window_seconds",
        "reward.",
        kind="duration",
        label="Window",
        help="How long a decision takes rewards. The verdict runs this far behind.",
    ),
    control_of(RewardRules, "goal", "reward.", help="Optional. A name to send rewards to."),
    control_of(RewardRules, "missing", "reward.", label="No reward means", help="Ignore suits star ratings."),
    control_of(RewardRules, "max", "reward.", label="Maximum"),
    control_of(
        RewardRules, "secondary_goals", "reward.", help="Reported, but they do not steer. One a line."
    ),
    control_of(Spec, "traffic", help="The share of visitors that is enrolled, from 0 to 1."),
    control_of(
        Spec, "margin", help="Arms closer than this are equivalent. 0.005 is half a point of conversion."
    ),
    control_of(Spec, "segments", help="Context fields to break the results down by. One a line."),
    control_of(
        AutoConclude,
        "min_duration_seconds",
        "auto_conclude.",
        kind="duration",
        label="Ship a proven winner after",
        help="Leave it empty to conclude by hand.",
        default=None,
    ),
    control_of(Spec, "sticky"),
    control_of(Spec, "listed"),
)
OPTIONS = {control.name: control for control in _OPTIONS}


class SettingsForm(Form):
    @classmethod
    def showing(cls, options: Options) -> "SettingsForm":
        document = options.model_dump(include=set(Options.model_fields))
        policy = document["policy"]
        typed = {"policy": policy["type"]}
        for name, control in OPTIONS.items():
            group, _, field = name.rpartition(".")
            typed |= control.shown((document[group] or {}).get(field) if group else document[field])
        for name, choice in POLICIES.items():
            for field, control in choice.controls.items():
                typed |= control.shown(policy[field] if name == policy["type"] else control.default)
        return cls(typed | {"opened_with": json.dumps(typed)})

    def spec(self) -> Spec:
        basics = self.read([KEY, ARMS, PAYLOADS])
        payloads = basics["payloads"]
        if not isinstance(payloads, dict) or payloads.keys() - set(basics["arms"]):
            self.errors["payloads"], payloads = (
                "Write one JSON object, whose names are arms listed above.",
                {},
            )
        arms = [{"key": arm, "payload": payloads.get(arm)} for arm in basics["arms"]]
        document = _nested(self._settings()) | {"arms": arms}
        return self.validated(Spec, document | ({"key": basics["key"]} if basics["key"] else {}))

    def patch(self, spec: Spec) -> Patch:
        """Only what was changed in the form, so that saving it undoes nobody else's edit."""
        before = SettingsForm(self._opened_with())._settings()
        changed = {name: value for name, value in self._settings().items() if value != before[name]}
        added = self.read([NEW_ARMS])["arms"]
        return self.validated(Patch, _nested(changed) | ({"arms": [*spec.arms, *added]} if added else {}))

    def _settings(self) -> dict[str, Any]:
        name = self.typed.get("policy", "")
        controls = POLICIES[name].controls if name in POLICIES else {}
        self._kinds[f"policy.{name}"] = "choice"
        values = zip(controls, self.read(controls.values()).values(), strict=True)
        policy = {"type": name} | {field: value for field, value in values if value is not None}
        return self.read(OPTIONS.values()) | {"policy": policy}

    def _opened_with(self) -> Typed:
        with suppress(ValueError, AttributeError, RecursionError):
            return {name: str(text) for name, text in json.loads(self.typed.get("opened_with", "")).items()}
        return {}


def _nested(settings: dict[str, Any]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for name, value in settings.items():
        group, _, field = name.rpartition(".")
        if name == _AUTO_CONCLUDE and value is None:
            document[group] = None
        else:
            (document.setdefault(group, {}) if group else document)[field] = value
    return document
