"""Who a scenario's visitors are, and how that changes each arm's rate."""

import numpy as np

from twodoors.policies import Context, FloatArray
from twodoors.simulator.scenario import Range, Scenario


class Audience:
    """Features are drawn evenly, and independently of each other."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self._features, self._rng, self._arms = scenario.features, rng, len(scenario.arms)
        # By feature, each arm's lift for each category, or at the two ends of a range.
        self._lifts = {
            name: np.array(
                [[1.0] * self._arms, [arm.lifts.get(name, 1.0) for arm in scenario.arms]]
                if isinstance(values, Range)
                else [[arm.lifts.get(f"{name}={value}", 1.0) for arm in scenario.arms] for value in values]
            )
            for name, values in scenario.features.items()
        }

    def usual_lifts(self) -> FloatArray:
        """Each arm's lift, on average."""
        return np.asarray(
            np.prod([np.ones(self._arms), *(lifts.mean(0) for lifts in self._lifts.values())], 0)
        )

    def arrive(self, size: int) -> tuple[list[Context], FloatArray]:
        """Some visitors' contexts, and what each arm's rate is multiplied by for each of them."""
        lifts, columns = np.ones((size, self._arms)), []
        for name, values in self._features.items():
            if isinstance(values, Range):
                shares = self._rng.random(size)
                lifts *= 1 + shares[:, None] * (self._lifts[name][1] - 1)
                columns.append((values.low + shares * (values.high - values.low)).tolist())
            else:
                picks = self._rng.integers(len(values), size=size)
                lifts *= self._lifts[name][picks]
                columns.append([values[pick] for pick in picks.tolist()])
        rows = zip(*columns, strict=True) if columns else [()] * size
        return [dict(zip(self._features, row, strict=True)) for row in rows], lifts
