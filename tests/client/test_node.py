"""The browser client in Node, and its types in the TypeScript compiler."""

import json

import pytest

from tests.support.api import ADMIN_KEY
from tests.support.node import node_modules, run_node
from tests.support.sites import hanging

TYPED = """
import twodoors from "./twodoors.js";

export async function page(): Promise<string> {
  const doors: twodoors.Client = twodoors({ url: "https://ab.example.com", timeout: 500 });
  const choice = await doors.choose("banner", { key: "plain", payload: { color: "red" } }, { defer: true });
  await doors.expose(choice, document.body);
  await doors.reward(choice, { reward: 2, event_id: "order-1" });
  await doors.reward({ goal: "purchase" });
  const shelf = await doors.choose("shelf", ["a", "b"], { count: 2 });
  shelf.items?.forEach((item) => doors.reward(item));
  // @ts-expect-error: a misspelt option
  doors.choose("banner", "plain", { deffer: true });
  // @ts-expect-error: no fallback
  doors.choose("banner");
  // @ts-expect-error: a reward that names nothing
  doors.reward({ reward: 1 });
  // @ts-expect-error: not an element
  doors.expose(choice, "#banner");
  return choice.payload?.color ?? choice.arm;
}
"""


@pytest.fixture
def folder(sqlite_service, tmp_path):
    for name in ("twodoors.js", "twodoors.d.ts"):
        (tmp_path / name).write_bytes(sqlite_service.public.get(f"/{name}").content)
    return tmp_path


def run(folder, body):
    (folder / "main.mjs").write_text(f'import twodoors from "./twodoors.js";\n{body}')
    finished = run_node("main.mjs", cwd=folder)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_a_node_server_chooses_for_each_visitor_and_sends_revenue_with_its_key(sqlite_service, folder):
    key = sqlite_service.create(reward={"goal": "node-purchase"})
    reasons, statuses = run(
        folder,
        f"""
        const doors = twodoors({{url: "{sqlite_service.url}/", key: "{ADMIN_KEY}", timeout: 20000}});
        const asks = Array.from({{length: 250}}, (_, unit_id) => doors.choose("{key}", "a", {{unit_id}}));
        const reasons = new Set((await Promise.all(asks)).map((choice) => choice.reason));
        const order = {{unit_id: 7, goal: "node-purchase", reward: 59.9, event_id: "order-1"}};
        const statuses = [(await doors.reward(order)).status, (await doors.reward(order)).status];
        console.log(JSON.stringify([[...reasons], statuses]));
        """,
    )
    assert (reasons, statuses) == (["assigned"], ["applied", "duplicate"])
    assert sqlite_service.totals(key) == (250, 59.9)


def test_a_slate_falls_back_and_node_exits_when_the_service_hangs(folder):
    with hanging() as url:
        choice = run(
            folder,
            f"""const doors = twodoors({{url: "{url}", timeout: 50}});
            console.log(JSON.stringify(await doors.choose("shelf", ["a", "b", "c"], {{count: 2}})));""",
        )
    assert [(item["arm"], item["slot"]) for item in choice["items"]] == [("a", 1), ("b", 2)]
    assert choice["error"]["code"] == "timed_out"


def test_only_rewards_that_are_safe_to_repeat_are_sent_again_and_none_gains_an_event_id(folder):
    sent = run(
        folder,
        """
        const sent = [];
        globalThis.setTimeout = (resume) => resume();
        globalThis.fetch = async (_, { body }) => { sent.push(JSON.parse(body)); throw new Error("down"); };
        const doors = twodoors({url: "http://service", unit_id: "u"});
        for (const target of [{goal: "g"}, {decision_id: "d"}, {goal: "g", event_id: 0}])
          await doors.reward(target);
        console.log(JSON.stringify(sent));
        """,
    )
    by_unit = {"unit_id": "u", "goal": "g"}
    assert sent == [by_unit] + 3 * [{"decision_id": "d"}] + 3 * [by_unit | {"event_id": 0}]


def test_the_types_accept_right_use_and_refuse_wrong_use(folder):
    (folder / "page.ts").write_text(TYPED)
    (folder / "global.ts").write_text("const unit: twodoors.Id | undefined = twodoors().unit();")
    options = [
        "--noEmit",
        "--strict",
        "--module",
        "nodenext",
        "--moduleDetection",
        "legacy",
        "--lib",
        "es2022,dom",
    ]
    compiled = run_node(node_modules() / "typescript/bin/tsc", *options, "page.ts", "global.ts", cwd=folder)
    assert compiled.returncode == 0, compiled.stdout + compiled.stderr
