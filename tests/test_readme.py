import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.service import ServerProcess, environment

ROOT = Path(__file__).parents[1]


def test_the_walk_through_works_with_the_key_that_the_first_start_prints(tmp_path):
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    with ServerProcess(f"sqlite:///{tmp_path}/twodoors.db", admin_key="") as server:
        [key] = re.findall(r"td_\w+", server.output)
        script = script.replace("http://127.0.0.1:8000", server.url).replace("curl -s", r"curl -sf -w '\n'")
        printed = subprocess.check_output(["sh", "-ec", script], env=environment() | {"KEY": key}, text=True)
    created, choice, receipt, stats = map(json.loads, printed.splitlines())
    assert (created["status"], choice["counted"], receipt["status"]) == ("running", True, "applied")
    [arm] = [arm for arm in stats["arms"] if arm["key"] == choice["arm"]]
    assert (arm["n"], arm["q"], arm["probability"]) == pytest.approx((1, 59.9, 0.95))


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_every_link_between_pages_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
