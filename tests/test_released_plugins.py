"""Plugins that were written for an earlier release work unchanged. The archive is never made again.

It holds what `wmo plugin new` wrote for each of the ten kinds at commit 9d4ed71, and `acme-kit`.
That one uses the services `Search`, `Candidates`, `Decoder`, `Http` and `Host`, replaces
`Variables`, and listens to every event. Its tests run commands that use all eleven, with a
`wmo.toml` that names that release's plugins. All thirty tests passed with that release.
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

from installing import unpack_wheel

ARCHIVE = Path(__file__).parent / "released/plugins-9d4ed71.tar.gz"


def test_their_own_tests_and_commands_still_pass(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall("projects", filter="data")
    for project in Path("projects").iterdir():
        unpack_wheel(project, tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytest = [sys.executable, "-P", "-m", "pytest", "-q", "--tb=short", "--basetemp=scratch"]
    done = subprocess.run([*pytest, "--rootdir=.", "projects"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "30 passed" in done.stdout
