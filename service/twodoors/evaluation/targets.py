"""The policy whose earnings are asked for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from twodoors.errors import InvalidError
from twodoors.policies import Fixed, Policy

_POLICY: TypeAdapter[Policy] = TypeAdapter(Policy)
_FORMS = 'Give uniform, arm:KEY, a policy\'s type, or its JSON, such as {"type": "thompson", "floor": 0.05}.'


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    policy: Policy
    # The one arm to serve, in every slot.
    arm: str | None = None

    @property
    def learns(self) -> bool:
        return not isinstance(self.policy, Fixed)

    @property
    def ranks(self) -> bool:
        """Whether an arm's chance differs from slot to slot."""
        return self.policy != Fixed()

    @property
    def features(self) -> Mapping[str, str]:
        features: Mapping[str, str] = getattr(self.policy, "features", {})
        return features

    def over(self, keys: Sequence[str]) -> Policy:
        """The policy for these arms. Raise ValueError if it names another."""
        if self.arm is None:
            self.policy.check_arms(keys)
            return self.policy
        if self.arm not in keys:
            some = ", ".join(f'"{key}"' for key in keys[:5]) + (" and others" if keys[5:] else "")
            raise ValueError(f'"{self.arm}" is not among the log\'s arms, which are {some}.')
        return Fixed(weights={key: float(key == self.arm) for key in keys})


def parse_target(text: str) -> Target:
    text = text.strip()
    if text == "uniform":
        return Target(text, Fixed())
    if text.startswith("arm:"):
        return Target(text, Fixed(), text.removeprefix("arm:"))
    try:
        return Target(
            text, _POLICY.validate_json(text if text.startswith("{") else json.dumps({"type": text}))
        )
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"][1:]), first["msg"].rstrip(".")])
        raise InvalidError("bad_target", f"Cannot read the target {text}. {problem}. {_FORMS}") from None
