"""Real wheels in fresh environments, outside the checkout and with no network.

An environment borrows the third-party packages of this one, and none of ours. `.ci/installs` makes
the installs that need a registry.
"""

import ast
import re
import shutil
import subprocess
import tomllib
import zipfile
from email import message_from_bytes
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fixtures import REPOSITORY
from installing import CORE, PLUGINS, Environment, borrowed_libraries, build_wheel
from wmo_authoring.scaffold import KINDS


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def package_of(folder):
    return CORE if folder == CORE else next(folder.glob("wmo*/__init__.py")).parent


def files_of(package):
    git = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "."]
    names = subprocess.check_output(git, cwd=package, text=True).splitlines()
    return {f"{package.name}/{name}" for name in names if name != "pyproject.toml"}


def packed(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


@pytest.fixture
def fresh(tmp_path, tmp_path_factory):
    return Environment(tmp_path / "env", borrowed_libraries(tmp_path_factory))


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    out = tmp_path_factory.mktemp("wheels")
    return {folder: build_wheel(folder, out) for folder in (REPOSITORY, CORE, *PLUGINS)}


def test_each_wheel_holds_all_of_its_package_and_nothing_else(wheels):
    for folder in (CORE, *PLUGINS):
        assert packed(wheels[folder]) == files_of(package_of(folder))
    packages = [CORE, *(path.parent for path in REPOSITORY.glob("plugins/*/wmo*/__init__.py"))]
    bundled = {f"_wmo_bundle/{name}" for package in packages for name in files_of(package)}
    assert packed(wheels[REPOSITORY]) == bundled | {"_wmo_bundle.pth"}


def test_no_install_asks_a_registry_for_one_of_our_names(wheels):
    ours = {canonicalize_name(project(folder)["name"]) for folder in wheels}
    asked = set()
    for wheel in wheels.values():
        with zipfile.ZipFile(wheel) as archive:
            [name] = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
            needs = message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
        asked |= {canonicalize_name(Requirement(need).name) for need in needs}
    assert "pluggy" in asked
    assert not asked & ours


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_whole_product_runs_outside_the_checkout(source, fresh, wheels, wmo):
    fresh.install(wheels[REPOSITORY] if source == "wheel" else f"git+{committed_copy().as_uri()}")
    shutil.rmtree("copy", ignore_errors=True)
    listed = fresh.wmo("--plugins")
    assert {plugin["status"] for plugin in listed} == {"ok"}
    assert [p["provides"] for p in listed] == [
        p["provides"] for p in wmo("--plugins", "--json").json
    ]
    assert str(fresh.home) in fresh.wmo("plugin", "show", "world")["origin"]
    Path("orders.jsonl").write_text(fresh.run(fresh.python, REPOSITORY / "docs/examples/orders.py"))
    assert fresh.wmo("build", "--file", "orders.jsonl", "--name", "orders")["traces"] == 40


def committed_copy():
    """The working tree as a repository, so that what is tested is not just the last commit."""
    git = [
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "--git-dir=copy/.git",
    ]
    subprocess.run(["git", "init", "-q", "copy"], check=True)
    for words in (["add", "--all"], ["commit", "-q", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run([*git, f"--work-tree={REPOSITORY}", *words], check=True)
    return Path("copy").resolve()


def test_the_core_runs_alone(fresh, wheels):
    fresh.install(wheels[CORE])
    assert fresh.wmo("--plugins") == []
    assert fresh.wmo("--help") == {}


def test_every_released_name_imports_with_only_the_core(fresh, wheels):
    facts = (REPOSITORY / "tests/released/9d4ed71.txt").read_text()
    names = re.findall(r"^name wmo_core\.(\w+)$", facts, re.MULTILINE)
    assert len(names) > 100
    fresh.install(wheels[CORE])
    fresh.run(fresh.python, "-c", f"from wmo_core import {', '.join(names)}")


def brought_by(requirements, found):
    for need in map(Requirement, requirements):
        name = canonicalize_name(need.name)
        if name not in found:
            found.add(name)
            brought_by(needs_of(name), found)
    return found


@cache
def needs_of(name):
    needs = (need for one in metadata.distributions(name=name) for need in one.requires or [])
    return [need for need in needs if "extra ==" not in need]


def test_each_package_declares_the_libraries_that_it_imports():
    """An environment here borrows every library, so a missing line would otherwise go unseen."""
    owners, undeclared = metadata.packages_distributions(), []
    for folder in (CORE, *PLUGINS):
        extras = project(folder).get("optional-dependencies", {})
        needs = [need for extra, some in extras.items() if extra != "dev" for need in some]
        needs += project(folder).get("dependencies", []) + project(CORE)["dependencies"]
        declared = brought_by(needs, set())
        for file in package_of(folder).rglob("*.py"):
            if "adapters" in file.relative_to(folder).parts:  # these run in the user's Python
                continue
            for module in imported_by(file):
                sources = {canonicalize_name(name) for name in owners.get(module, [])}
                if sources and not module.startswith("wmo") and not sources & declared:
                    undeclared.append(f"{file.relative_to(REPOSITORY)} imports {module}")
    assert undeclared == []


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_a_scaffold_of_each_kind_installs_is_listed_and_passes_its_tests(fresh, wheels, wmo):
    folders = [Path(wmo("plugin", "new", kind, "mine", "--json").json["dir"]) for kind in KINDS]
    example = shutil.copytree(REPOSITORY / "docs/examples/wmo-lessons", Path("wmo-lessons"))
    # They share one template. An installer's build takes a second each, so it makes only two.
    first, *others = folders
    built = [build_wheel(folder, Path("wheels").resolve()) for folder in others]
    fresh.install(wheels[CORE], f"./{first}", f"./{example}", *built)
    listed = [p for p in fresh.wmo("--plugins") if p["name"] == "mine" and p["status"] == "ok"]
    assert [p["provides"] for p in listed] == [{kind: ["mine"]} for kind in sorted(KINDS)]
    only_pytest = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", fresh.python, "-P", "-m", "pytest"]
    passed = fresh.run(*only_pytest, "-rp", "--rootdir=.", *folders, example)
    assert all(f"PASSED {folder}/tests/" in passed for folder in [*folders, example])
