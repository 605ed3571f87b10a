"""Each plugin does its job with only the plugins that plugins/README.md says it needs.

The jobs are in `plugin_jobs.py`. Each runs from real wheels, in processes that can import only the
core and the plugins named.
"""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from fixtures import REPOSITORY
from installing import CORE, PLUGINS, Environment, borrowed_libraries, unpack_wheel
from places import until
from plugin_jobs import JOBS

README = (REPOSITORY / "plugins/README.md").read_text(encoding="utf-8")
TESTED_WHOLE = "demo"  # it needs every plugin, and has a test of its own


@dataclass(frozen=True)
class Row:
    """A plugin's job, or an optional `part`. A part has its plugin's needs `already`."""

    plugin: str
    needs: tuple[str, ...]
    part: str = ""
    already: tuple[str, ...] = ()

    def __str__(self):
        return f"{self.plugin} {self.part}".replace("`", "").strip()


def names_in(cell):
    return tuple(re.findall(r"`([a-z-]+)`", cell))


def table_under(heading):
    section = README.split(f"## {heading}\n")[1].split("\n## ")[0]
    _header, _rule, *lines = [line for line in section.splitlines() if line.startswith("|")]
    return [re.split(r"\s*\|\s*", line)[1:-1] for line in lines]


def read_rows():
    jobs, parts = {}, []
    for plugin_cell, *_, needs in table_under("What each does, and needs"):
        [plugin] = names_in(plugin_cell)
        jobs[plugin] = Row(plugin, names_in(needs))
    for plugin_cell, part, needs in table_under("Optional parts"):
        [plugin] = names_in(plugin_cell)
        parts.append(Row(plugin, names_in(needs), part, already=jobs[plugin].needs))
    return [*jobs.values(), *parts]


ROWS = read_rows()
TESTED = [row for row in ROWS if row.plugin != TESTED_WHOLE]


class Installation:
    """The core and some plugins. `prepare` runs a command with the whole of wmo, to make input."""

    def __init__(self, environment, plugins, request):
        self._python = environment.python
        self.fixture = request.getfixturevalue
        self.endpoint = self.fixture("endpoint")
        sites = [str(environment.home / "plugins" / plugin) for plugin in plugins]
        self.variables = environment.variables()
        self.variables["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *sites])

    def prepare(self, *words):
        return self.fixture("wmo")(*words, "--json").json

    def wmo(self, *words, stdin=""):
        return self._json_from("-m", "wmo_core", *words, "--json", stdin=stdin)

    def python(self, source):
        """The value of `result`, after source that has a `context` and the core's public names."""
        opening = "import json\nfrom wmo_core import *\ncontext = Context()\nif True:"
        return self._json_from("-c", f"{opening}{source}\nprint(json.dumps(result))")

    @contextmanager
    def serving(self, *words):
        """A client of a command that serves HTTP on loopback."""
        command = [self._python, "-m", "wmo_core", *words, "--port", "0", "--json"]
        log = Path("server.log")
        with log.open("w") as file:
            process = subprocess.Popen(command, env=self.variables, stdout=file, stderr=file)

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text())

        try:
            with httpx.Client(base_url=until(announced)[1], timeout=60) as client:
                yield client
        finally:
            process.terminate()
            process.wait()

    def _json_from(self, *words, stdin=""):
        command = [self._python, *map(str, words)]
        done = subprocess.run(
            command, env=self.variables, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The core is installed, and each plugin is unpacked in a folder that is not on the path."""
    made = Environment(tmp_path_factory.mktemp("needs"), borrowed_libraries(tmp_path_factory))
    unpack_wheel(CORE, made.site)
    for plugin in PLUGINS:
        unpack_wheel(plugin, made.home / "plugins" / plugin.name)
    return made


def test_every_plugin_has_a_row_and_every_row_a_job():
    assert sorted(row.plugin for row in ROWS if not row.part) == [path.name for path in PLUGINS]
    assert sorted(map(str, TESTED)) == sorted(JOBS)


@pytest.mark.parametrize("row", TESTED, ids=str)
def test_a_job_is_done_with_only_what_it_needs(row, environment, request):
    JOBS[str(row)](Installation(environment, [row.plugin, *row.already, *row.needs], request))
