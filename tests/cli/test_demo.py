import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.postgres import free_port as any_port
from tests.support.service import environment
from twodoors.cli.demo.exhibits import DOORS, OTHERS
from twodoors.cli.demo.service import free_port
from twodoors.client import Client
from twodoors.errors import UnavailableError


@contextmanager
def demo(folder, port):
    """Its temporary files, and the database that it must not use, would both be in `folder`."""
    command = [sys.executable, "-m", "twodoors", "demo", f"--port={port}"]
    variables = environment(database_url=f"sqlite:///{folder}/real.db") | {"TMPDIR": str(folder)}
    with subprocess.Popen(
        command, env=variables, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    output = ""
    while text not in output:
        line = process.stdout.readline()
        assert line, output
        output += line
    return output


def test_unattended_it_checks_the_replay_reaches_its_verdicts_and_ends(tmp_path):
    with demo(tmp_path, 0) as process:
        opening = read_until(process, "Admin key")
        assert "N and Q match" in opening
        url, key = re.search(r"(http://\S+)/sign-in#key=(\S+)", opening).groups()
        with Client(url, key) as client:
            assert len(client.experiments()) == 5
            client.delete_experiment("logo-colour", confirm="logo-colour")
        rest = process.stdout.read()
        assert process.wait() == 0, rest
    for exhibit in (DOORS, *OTHERS[:-1]):
        arms = exhibit.plan.scenario.arms
        best = max(arms, key=lambda arm: arm.rate * sum(arm.amounts))
        assert f'{exhibit.key}: Ship "{best.key}"' in rest
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_however_it_is_stopped_it_leaves_no_process_and_no_file(tmp_path, stop, code):
    port = any_port()
    with demo(tmp_path, port) as process:
        read_until(process, "of 1,000 visitors")
        assert list(tmp_path.glob("twodoors-demo-*/twodoors.db"))
        process.send_signal(stop)
        # The service shares this pipe, which therefore ends only when both have gone.
        rest, _ = process.communicate(timeout=30)
    assert process.returncode == code
    assert "Traceback" not in rest
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port_is_avoided_unless_it_was_asked_for():
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        assert free_port(None, usual=taken) != taken
        with pytest.raises(UnavailableError, match="Leave out --port"):
            free_port(taken)
    assert free_port(None, usual=taken) == taken
