"""Node, and the npm packages that tests/node/package.json pins."""

import fcntl
import shutil
import subprocess
from pathlib import Path

import pytest

_MANIFEST = Path(__file__).parents[1] / "node" / "package.json"


def run_node(*arguments: object, cwd: Path) -> subprocess.CompletedProcess[str]:
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    return subprocess.run(["node", *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=60)


def node_modules() -> Path:
    """Installed on first use, and again when a pin changes."""
    if not shutil.which("npm"):
        pytest.skip("Node is not installed (npm was not found)")
    modules = _MANIFEST.with_name("node_modules")
    installed = modules / ".installed"
    with _MANIFEST.open() as manifest:
        # Test processes that run side by side take turns.
        fcntl.flock(manifest, fcntl.LOCK_EX)
        pins = manifest.read()
        if not installed.exists() or installed.read_text() != pins:
            flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--include=dev"]
            subprocess.run(["npm", "install", *flags], cwd=_MANIFEST.parent, check=True, timeout=300)
            installed.write_text(pins)
    return modules
