"""The demo from start to end."""

import asyncio
import os
import shutil
import signal
import sys
import textwrap
import threading
import time
import webbrowser
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial

from twodoors.cli import replay_text
from twodoors.cli.columns import printable
from twodoors.cli.demo.exhibits import DOORS, OPENING, OTHERS
from twodoors.cli.demo.service import Service, free_port, temporary_service
from twodoors.errors import NotFoundError
from twodoors.simulator.live.connections import Address
from twodoors.simulator.live.replay import create, replay
from twodoors.simulator.live.traffic import Traffic

_LOOK_SECONDS = 1
_UNATTENDED_SECONDS = 120
# The visitors thin out after this long, so that a demo left open costs little.
_BUSY_SECONDS, _QUIET_SHARE = 180, 0.05

say = partial(print, flush=True)


def run(port: int | None, seconds: float | None, *, browse: bool) -> None:
    # Until the event loop listens.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), temporary_service(free_port(port)) as service:
        asyncio.run(_until_stopped(service, seconds, browse))
    say("\nThe service has stopped, and its database is removed. To keep one, run `twodoors serve`.")


async def _until_stopped(service: Service, seconds: float | None, browse: bool) -> None:
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stopped.set))
    await _first(stopped.wait(), service.watch(), _tour(service, seconds, browse))


async def _tour(service: Service, seconds: float | None, browse: bool) -> None:
    address, attended = service.address, sys.stdout.isatty()
    say("Starting a service on a temporary database.\n")
    await service.until_ready()
    await _open_the_doors(address)
    # The dashboard lists the newest first.
    for exhibit in reversed(OTHERS):
        await create(address, exhibit.plan, exhibit.key, **exhibit.settings)
    link = f"{address.url}/sign-in#key={address.api_key}"
    say(f"\nDashboard  {link}\nAPI        {address.url}/docs\nAdmin key  {address.api_key}\n")
    say("Simulated visitors are teaching five experiments. Verdicts follow. Ctrl-C stops.\n")
    if attended and browse:
        _open_browser(link)
    crowds = [Traffic(exhibit.plan, exhibit.key, "guest") for exhibit in (DOORS, *OTHERS)]
    await _first(
        *(_keep_sending(address, crowd) for crowd in crowds),
        _announce(address, [crowd.key for crowd in crowds], stay=attended or seconds is not None),
        _thin_out(crowds),
        asyncio.sleep(seconds) if seconds else asyncio.Future(),
    )


async def _open_the_doors(address: Address) -> None:
    """The replay of `twodoors simulate two-doors --url`, under the demo's short window."""
    key = await create(address, OPENING, DOORS.key, **DOORS.settings)
    with replay_text.progress(key, OPENING.scenario.visitors) as progress:
        result = await replay(address, OPENING, key, progress)
    say(replay_text.results(result, OPENING.policy.type))
    result.require_agreement()


async def _keep_sending(address: Address, crowd: Traffic) -> None:
    # Deleting an experiment on the dashboard ends its traffic alone.
    with suppress(NotFoundError):
        await crowd.send(address)
    await asyncio.Future()


async def _announce(address: Address, keys: Sequence[str], *, stay: bool) -> None:
    started, waiting = time.monotonic(), list(keys)
    async with address.client() as client:
        while waiting:
            await asyncio.sleep(_LOOK_SECONDS)
            patient = stay or time.monotonic() - started < _UNATTENDED_SECONDS
            for key in list(waiting):
                with suppress(NotFoundError):
                    verdict = (await client.stats(key))["verdict"]
                    if verdict["status"] == "wait" and patient:
                        continue
                    _say_verdict(time.monotonic() - started, key, verdict["summary"])
                waiting.remove(key)
    if stay:
        say("\nVisitors keep coming. On the dashboard, try pausing, editing or concluding an experiment.")
        await asyncio.Future()


def _say_verdict(seconds: float, key: str, summary: str) -> None:
    line = printable(f"{seconds:3.0f} s  {key}: {summary}")
    say(textwrap.fill(line, shutil.get_terminal_size().columns, subsequent_indent=" " * 7))


async def _thin_out(crowds: Sequence[Traffic]) -> None:
    await asyncio.sleep(_BUSY_SECONDS)
    for crowd in crowds:
        crowd.pace = crowd.plan.nominal_rate * _QUIET_SHARE
    await asyncio.Future()


async def _first(*work: Awaitable[object]) -> None:
    """Wait for any one to end or fail, and cancel the others."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _open_browser(link: str) -> None:
    # With no display, Python would start a text browser over the demo's own output.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
