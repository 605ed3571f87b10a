"""Plugins that are installed for one test, the way that pip would leave them."""

import importlib
import sys
import textwrap

import pytest

HEAD = "from wmo_core import Component, Report, hookimpl\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install(NAME, SOURCE)` adds the package acme-NAME, whose module acme_NAME is the plugin."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def add(name, source, *, package=None):
        package, module = package or f"acme-{name}", f"acme_{name}"
        (site / f"{module}.py").write_text(HEAD + textwrap.dedent(source), encoding="utf-8")
        info = site / f"{package.replace('-', '_')}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[wmo]\n{name} = {module}\n")
        importlib.invalidate_caches()
        return site

    yield add
    for module in [name for name in sys.modules if name.startswith("acme_")]:
        del sys.modules[module]


@pytest.fixture
def listed(wmo):
    """The entry of one plugin in `wmo --plugins --json`."""

    def entry(name):
        [found] = [plugin for plugin in wmo("--plugins", "--json").json if plugin["name"] == name]
        return found

    return entry
