"""The calls that manage experiments, units and keys, and read results."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, Literal
from urllib.parse import quote

from twodoors.client.calls import Call
from twodoors.client.route import route
from twodoors.client.shapes import Arm, Assignment, Document, Experiment, ExportFormat, Id, Role, Stats
from twodoors.errors import InvalidError

PAGE_SIZE = 1000


class AdminRoutes:
    @route
    def create_experiment(self, /, key: str, arms: Sequence[str | Arm], **settings: Any) -> Call[Experiment]:
        """It runs at once. The first arm is the control."""
        return Call("POST", "/experiments", {"key": key, "arms": arms, **settings})

    @route
    def experiment(self, key: str, *, run: int | None = None) -> Call[Experiment]:
        return Call("GET", _experiment(key), query={"run": run})

    @route
    def update_experiment(self, /, key: str, **changes: Any) -> Call[Experiment]:
        """`reward` and `arms` are merged, and `policy` is replaced whole."""
        return Call("PATCH", _experiment(key), changes)

    @route
    def delete_experiment(self, key: str, *, confirm: str | None = None) -> Call[None]:
        """If it has decisions, `confirm` must repeat its key."""
        return Call("DELETE", _experiment(key), query={"confirm": confirm})

    @route
    def add_arms(self, key: str, arms: Sequence[str | Arm]) -> Call[Experiment]:
        return Call("POST", f"{_experiment(key)}/arms", arms)

    @route
    def update_arm(self, /, key: str, arm: str, **changes: Any) -> Call[Experiment]:
        """Change its `payload`, or whether it is `retired`."""
        return Call("PATCH", f"{_experiment(key)}/arms/{_segment(arm)}", changes)

    @route
    def pause(self, key: str) -> Call[Experiment]:
        return Call("POST", f"{_experiment(key)}/pause")

    @route
    def resume(self, key: str) -> Call[Experiment]:
        return Call("POST", f"{_experiment(key)}/resume")

    @route
    def conclude(self, key: str, winner: str) -> Call[Experiment]:
        return Call("POST", f"{_experiment(key)}/conclude", {"winner": winner})

    @route
    def reset(self, /, key: str, **changes: Any) -> Call[Experiment]:
        """Start a new run, with any changes. Old runs stay readable."""
        return Call("POST", f"{_experiment(key)}/reset", changes)

    @route
    def history(self, key: str) -> Call[list[Document]]:
        return Call("GET", f"{_experiment(key)}/history", read=itemgetter("history"))

    @route
    def stats(self, key: str, *, run: int | None = None) -> Call[Stats]:
        return Call("GET", f"{_experiment(key)}/stats", query={"run": run})

    @route
    def timeseries(
        self,
        key: str,
        *,
        interval: Literal["second", "minute", "hour", "day"] | None = None,
        timezone: str | None = None,
        before: datetime | None = None,
        run: int | None = None,
    ) -> Call[Document]:
        query = {
            "interval": interval,
            "timezone": timezone,
            "before": before and before.isoformat(),
            "run": run,
        }
        return Call("GET", f"{_experiment(key)}/timeseries", query=query)

    @route
    def segments(self, key: str, by: str, *, run: int | None = None) -> Call[Document]:
        return Call("GET", f"{_experiment(key)}/segments", query={"by": by, "run": run})

    @route
    def look_up(self, key: str, unit_id: Id, *, run: int | None = None) -> Call[Assignment]:
        """The unit's decision, without enrolling it."""
        return Call("GET", f"{_experiment(key)}/units/{_segment(unit_id)}", query={"run": run})

    @route
    def link(self, source: Id, to: Id, *, timeout: float | None = None) -> Call[list[Document]]:
        """Make a guest's id and an account's one unit. Gives the experiments in which their arms differ."""
        body = {"from": source, "to": to}
        return Call("POST", "/units/link", body, read=itemgetter("conflicts"), timeout=timeout)

    @route
    def erase_unit(self, unit_id: Id) -> Call[Document]:
        """Erase a person, and leave the totals."""
        return Call("DELETE", f"/units/{_segment(unit_id)}")

    @route
    def create_key(self, role: Role, name: str | None = None) -> Call[Document]:
        """The secret is in this answer and nowhere else."""
        return Call("POST", "/keys", {"role": role, "name": name or role})

    @route
    def api_keys(self) -> Call[list[Document]]:
        return Call("GET", "/keys", read=itemgetter("keys"))

    @route
    def revoke_key(self, key_id: int) -> Call[None]:
        return Call("DELETE", f"/keys/{_segment(key_id)}")

    @route
    def metrics(self) -> Call[str]:
        """Prometheus text."""
        return Call("GET", "/metrics")

    @route
    def health(self) -> Call[Document]:
        return Call("GET", "/healthz")

    @route
    def ready(self) -> Call[Document]:
        """Raises `UnavailableError` while the service or its database does not answer."""
        return Call("GET", "/readyz")


def experiment_page(after: str | None) -> Call[Mapping[str, Any]]:
    return Call("GET", "/experiments", query={"after": after, "limit": PAGE_SIZE})


def export_call(key: str, file_format: ExportFormat, run: int | None) -> Call[bytes]:
    return Call("GET", f"{_experiment(key)}/export", query={"format": file_format, "run": run})


def _experiment(key: str) -> str:
    # Servers decode %2F before they route, so a slash would reach another route.
    if "/" in key:
        raise InvalidError("invalid_request", f'"{key}" is not an experiment\'s key, which has no slash.')
    return f"/experiments/{_segment(key)}"


def _segment(name: Id) -> str:
    if name is None or name == "":
        raise InvalidError("invalid_request", "A key or id is empty. Pass the real one.")
    # Dots too, or ".." would be resolved away.
    return quote(str(name), safe="", errors="surrogatepass").replace(".", "%2E")
