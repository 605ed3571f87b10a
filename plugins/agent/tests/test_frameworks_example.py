"""The worked example runs as its README says, and prints what that shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from fixtures import REPOSITORY
from repositories import git


def blocks(kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", Path("README.md").read_text(), re.S | re.M)


def test_the_support_example_goes_from_traces_to_a_merged_fix():
    shutil.copytree(REPOSITORY / "docs/examples/support", ".", dirs_exist_ok=True)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env |= {f"GIT_{who}_{key}": "a" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    env |= {"SHELL": "sh", "WMO_SERVICE_SEARCH_CONCURRENCY": "2"}
    open_a_shell, *typed = blocks("sh")
    script = "".join(["exec 2>&1; set -e\n", *typed])
    done = subprocess.run(
        open_a_shell, shell=True, input=script, env=env, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout

    for line in "".join(blocks("text")).splitlines():
        assert re.search(".*".join(map(re.escape, line.split("…"))), done.stdout), line
    assert "Never refund postage" in git("show", "HEAD:app/prompts.py")
    assert not git("status", "--porcelain")
