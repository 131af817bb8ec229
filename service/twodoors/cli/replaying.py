"""`twodoors simulate --url`."""

import asyncio
import json
from collections.abc import Mapping

from twodoors.cli import replay_text
from twodoors.errors import ForbiddenError, InvalidError, UnauthorizedError, UnavailableError
from twodoors.simulator.live.connections import Address
from twodoors.simulator.live.plan import Plan
from twodoors.simulator.live.replay import Replay, create, replay


def replay_all(url: str, plans: Mapping[str, Plan], *, as_json: bool) -> None:
    """One experiment for each label's plan, in turn. Results are printed even if the check fails."""
    if not url.strip():
        raise InvalidError("invalid_url", "--url is empty. Give the service's address.")
    replays: dict[str, Replay] = {}
    for label, plan in plans.items():
        replays[label] = asyncio.run(_replay(Address(url), plan))
        if not as_json:
            print("\n" * (len(replays) > 1) + replay_text.results(replays[label], label), flush=True)
    if as_json:
        results = [{"label": label, **each.as_json()} for label, each in replays.items()]
        print(json.dumps({"scenario": plan.scenario.model_dump(), "seed": plan.seed, "results": results}))
    for each in replays.values():
        each.require_agreement()


async def _replay(address: Address, plan: Plan) -> Replay:
    try:
        key = await create(address, plan)
    except (UnauthorizedError, ForbiddenError) as error:
        fault = "is not set" if error.code == "missing_key" else "holds no admin key of this service"
        raise UnauthorizedError(
            error.code,
            f"TWODOORS_API_KEY {fault}, and a replay creates an experiment. "
            "Make a key with `twodoors keys create --role admin`.",
        ) from None
    except (UnavailableError, InvalidError) as error:
        raise type(error)(error.code, error.detail.replace("TWODOORS_URL", "--url")) from None
    with replay_text.progress(key, plan.scenario.visitors) as progress:
        return await replay(address, plan, key, progress)
