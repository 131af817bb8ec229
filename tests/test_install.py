"""The package works away from its checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import ServerProcess

ROOT = Path(__file__).parents[1]
PACKAGED = ("pyproject.toml", "README.md", ".gitignore", "service", "migrations")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "--message", "Import"]):
        run("git", *identity, *step, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_migrates_and_serves(source, tmp_path):
    (origin := tmp_path / "origin").mkdir()
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        source(origin),
    )
    elsewhere = ("env", f"PYTHONPATH={site}")
    where = "import twodoors, twodoors_migrations as m; print(twodoors.__file__, m.__file__, sep='\\n')"
    assert all(
        line.startswith(str(site)) for line in run(*elsewhere, sys.executable, "-c", where).splitlines()
    )
    with ServerProcess(f"sqlite:///{tmp_path}/twodoors.db", prefix=elsewhere) as server:
        assert server.reward(server.choose(server.create())) == "applied"
        for page in ("/", "/docs", "/twodoors.js"):
            assert server.public.get(page, follow_redirects=True).is_success
