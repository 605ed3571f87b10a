"""The links of a real npm workspace lead to the candidate, and the user's stay as they are."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from fixtures import need
from repositories import committed, write

LIB = "packages/lib/index.js"
INSTALL = "npm install --offline --no-audit --no-fund --no-update-notifier --silent"
FLAGS = ["--target", "packages/lib", "--benchmark", "node bench.js", "--json"]


def library(speed, answer="right"):
    return f"module.exports = {json.dumps({'speed': speed, 'answer': answer})};\n"


@pytest.fixture(autouse=True)
def workspace(monkeypatch, tmp_path):
    need(shutil.which("npm"), "npm is not installed")
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "cache"))
    verify = {"name": "verify", "version": "1.0.0", "bin": {"verify": "main.js"}}
    files = {
        ".gitignore": "node_modules/\npackage-lock.json\n",
        "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
        "packages/lib/package.json": json.dumps({"name": "@shop/lib", "version": "1.0.0"}),
        LIB: library(1),
        "packages/verify/package.json": json.dumps(verify),
        "packages/verify/main.js": "#!/usr/bin/env node\n"
        "require('assert').ok(require('@shop/lib').answer === 'right', 'the answer is wrong');\n",
        "bench.js": "console.log(JSON.stringify({score: require('@shop/lib').speed}));\n",
    }
    monkeypatch.chdir(committed(files, "repo"))
    subprocess.run(INSTALL, shell=True, check=True)


def installed():
    return {
        path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in Path("node_modules").rglob("*")
    }


def try_out(wmo, *flags):
    write({LIB: library(45)})
    Path("packages/verify/main.js").chmod(0o644)  # as it is in the commit
    return wmo("try", "-m", "Faster", "--deterministic", *FLAGS, *flags).json


def test_each_side_runs_its_own_code_through_a_linked_folder(wmo):
    run = try_out(wmo, "--link", "node_modules", "--gate", "node_modules/.bin/verify")
    assert run["improved"] and (run["baseline"]["score"], run["champion"]["score"]) == (1, 45)


def test_a_workspaces_program_tests_the_candidate_with_no_setting(wmo, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path.cwd()}/node_modules/.bin", prepend=":")
    write({"../wrong.js": library(45, "WRONG")})
    proposer = ["--proposer", f"command:cp {Path.cwd().parent}/wrong.js {LIB}"]
    search = ["--max-candidates", 1, "--deterministic", "--gate", "verify"]
    run = wmo("optimize", "repo", *proposer, *search, *FLAGS).json
    assert not run["improved"]
    assert "AssertionError [ERR_ASSERTION]: the answer is wrong" in run["candidates"][1]["reason"]
    assert "Node.js v" not in run["candidates"][1]["reason"]


def test_a_set_up_changes_nothing_through_a_linked_folder(wmo):
    write({"node_modules/other/index.js": "// mine"})
    before = installed()
    setup = f"echo patched >> node_modules/other/index.js && {INSTALL}"
    ran = wmo("check", *FLAGS, "--link", "node_modules", "--setup", setup, "--runs", 1)
    assert ran.status == 0 and installed() == before


def test_a_gate_on_a_stale_copy_of_a_package_is_named(wmo, tmp_path):
    write({"stale/@shop/lib/index.js": library(1)}, tmp_path)
    script = "require('@shop/lib')"
    gate = f'cd .. && NODE_PATH={tmp_path}/stale node -e "{script}"'
    ran = wmo("check", *FLAGS, "--gate", gate, "--runs", 1)
    assert ran.status == 1 and ran.json["other_copies"][0]["targets"] == [LIB]
