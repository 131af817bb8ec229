"""The replay's own account of what the service acknowledged, and its check against the service's."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from twodoors.client import Choice, Receipt, Stats
from twodoors.simulator.live.visitors import Visitor

# Of the mean size of an arm's rewards. The service updates Q step by step, so its last digits may differ.
_ROUNDING = 1e-9


@dataclass(slots=True)
class Account:
    n: int = 0
    expected: float = 0.0
    """The sum of the true means that its visitors had."""
    total: float = 0.0
    size: float = 0.0
    doubtful_gains: float = 0.0
    doubtful_losses: float = 0.0
    """The parts of `total` whose first answer was lost, and which may therefore have been late."""


class Books:
    def __init__(self) -> None:
        self.arms: defaultdict[str, Account] = defaultdict(Account)
        self.regret = 0.0
        self.visitors = self.uncounted = self.rewards = self.late = 0
        self.returns = self.retries = 0
        self._doubtful = self._moved = self._recounted = 0

    def served(self, visitor: Visitor, means: Mapping[str, float], *, counted: bool) -> None:
        """`means` has the arms that the visitor got, with the true mean of each in its slot."""
        self.visitors += 1
        self.regret += visitor.best - sum(means.values())
        if not counted:
            self.uncounted += 1
            return
        for arm, mean in means.items():
            self.arms[arm].n += 1
            self.arms[arm].expected += mean

    def asked_again(self, first: Choice, again: Choice) -> None:
        same = (first["arm"], first["decision_id"]) == (again["arm"], again["decision_id"])
        self._moved += bool(again["counted"]) and not same

    def rewarded(self, arm: str, amount: float, receipt: Receipt) -> None:
        """A first delivery is a duplicate only if it had to be resent."""
        self.rewards += 1
        if receipt["status"] == "late":
            self.late += 1
            return
        account = self.arms[arm]
        account.total += amount
        account.size += abs(amount)
        if receipt["status"] == "duplicate":
            self._doubtful += 1
            account.doubtful_gains += max(amount, 0)
            account.doubtful_losses += min(amount, 0)

    def rewarded_again(self, receipt: Receipt) -> None:
        self._recounted += receipt["status"] != "duplicate"

    def differences(self, stats: Stats, lost_slates: int) -> Iterator[str]:
        """A slate whose answer was lost may have been counted, and there is no asking for it again."""
        unseen_late = stats["late_rewards"] - self.late
        if not 0 <= unseen_late <= self._doubtful:
            yield f"The service has {stats['late_rewards']:,} late rewards, and called {self.late:,} late."
        reported = {arm["key"]: (arm["n"], arm["q"]) for arm in stats["arms"]}
        for key in dict.fromkeys([*reported, *self.arms]):
            (n, q), account = reported.get(key, (0, 0.0)), self.arms.get(key, Account())
            name = f"Arm {json.dumps(key, ensure_ascii=False)}"
            low, high = self._q_range(account, n, unseen_late)
            if not 0 <= n - account.n <= lost_slates:
                yield f"{name} has N = {n:,}, and the replay counted {account.n:,}."
            elif not low <= q <= high:
                yield f"{name} has Q = {q:.12g}, and the replay counted {account.total / max(n, 1):.12g}."
        if self._moved:
            yield f"{self._moved:,} visitors who asked again got another decision."
        if self._recounted:
            yield f"{self._recounted:,} rewards sent again were not answered as duplicates."

    def _q_range(self, account: Account, n: int, unseen_late: int) -> tuple[float, float]:
        """One point, unless some of the doubtful rewards were late and some were not."""
        low = high = account.total
        if unseen_late > 0:
            low, high = low - account.doubtful_gains, high - account.doubtful_losses
            if unseen_late == self._doubtful:
                low = high = low - account.doubtful_losses
        slack, n = _ROUNDING * account.size, max(n, 1)
        return (low - slack) / n, (high + slack) / n
