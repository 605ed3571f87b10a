"""`wmo plugin new` and `wmo plugin show`. The core's packaging tests install each scaffold."""

import sys
import tomllib
from pathlib import Path

import pytest

from wmo_core.testing import check_command


@pytest.fixture
def brief(wmo, monkeypatch):
    """A scaffolded judge, on the path as an editable install would put it."""
    wmo("plugin", "new", "judge", "brief", "--dir", "here")
    info = Path("here/wmo_brief_judge-0.1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: wmo-brief-judge\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text("[wmo]\nbrief = wmo_brief_judge\n")
    (info / "direct_url.json").write_text('{"url": "file:///src", "dir_info": {"editable": true}}')
    monkeypatch.syspath_prepend(Path("here").resolve())
    yield Path("here/wmo_brief_judge")
    for module in [name for name in sys.modules if name.startswith("wmo_brief_judge")]:
        del sys.modules[module]


def test_both_commands_keep_the_contract():
    check_command("plugin new", ["judge", "brief"])
    check_command("plugin show", ["authoring"])


@pytest.mark.parametrize("name", ["my-judge", "My_Judge", "2nd", "class"])
def test_any_allowed_name_gives_a_valid_package(wmo, name):
    made = wmo("plugin", "new", "judge", name, "--json").json
    project = tomllib.loads(Path(made["dir"], "pyproject.toml").read_text())["project"]
    module = project["entry-points"]["wmo"][name]
    assert module.isidentifier()
    assert f'"{name}",' in Path(made["dir"], module, "__init__.py").read_text()
    assert project["dependencies"] == []


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("jugde", "a", 'unknown kind "jugde". Did you mean "judge"?'),
        ("judge", "../a", "cannot be a name"),
        ("judge", "a b", "cannot be a name"),
        ("judge", "", "cannot be a name"),
        ("judge", "tool-calls", 'already has a judge called "tool-calls"'),
    ],
)
def test_a_bad_kind_or_name_writes_nothing(wmo, kind, name, message):
    ran = wmo("plugin", "new", kind, name)
    assert (ran.status, list(Path().iterdir())) == (2, [])
    assert message in ran.err


def test_no_file_of_the_users_is_written_over(wmo):
    Path("README.md").write_text("mine")
    ran = wmo("plugin", "new", "judge", "brief", "--dir", ".")
    assert (ran.status, ran.err) == (2, "error: README.md already exists. Choose another --dir.\n")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"README.md": "mine"}


def test_show_gives_the_origin_the_description_and_the_options(wmo, brief):
    text = wmo("plugin", "show", "brief").out
    assert "file:///src (editable)" in text
    assert "Pass an episode that ends with a short answer." in text
    assert "[judge.brief] in wmo.toml or as WMO_JUDGE_BRIEF_OPTION" in text
    assert "max_words = 60  The longest answer that passes. (int)" in text
    [judge] = wmo("plugin", "show", "wmo-brief-judge", "--json").json["components"]
    assert judge["options"][0]["variable"] == "WMO_JUDGE_BRIEF_MAX_WORDS"


def test_show_writes_types_plainly_and_keeps_a_secret_default_hidden(wmo, brief):
    more = """
        tags: list[Annotated[str, Field(min_length=1)]] | None
        mode: Literal["a", "b"] = "a"
        key: SecretStr = SecretStr("hunter2")
        max_words:"""
    source = (brief / "judge.py").read_text().replace("max_words:", more, 1)
    (brief / "judge.py").write_text(
        f"from typing import *\nfrom pydantic import SecretStr\n{source}"
    )
    text = " ".join(wmo("plugin", "show", "brief").out.split())
    assert 'tags = (required) (list[str] | None) mode = "a" ("a" | "b") key' in text
    assert "hunter2" not in text


def test_show_finds_a_plugin_by_its_component_or_suggests_one(wmo):
    assert wmo("plugin", "show", "tool-calls", "--json").json["name"] == "judges"
    assert 'Did you mean "authoring"?' in wmo("plugin", "show", "autoring").err


@pytest.mark.parametrize(
    ("file", "right", "wrong", "message"),
    [
        ("__init__.py", "WMO_API = 1", "WMO_API = 9", "broken: it was written for plugin API 9"),
        ("judge.py", "from pydantic", "from pedantic", "does not load: cannot import"),
        ("__init__.py", 'answer.",', 'answer.", {"no_sdk": "no-sdk"}', "pip install"),
    ],
)
def test_show_says_why_a_plugin_cannot_be_used(wmo, brief, file, right, wrong, message):
    (brief / file).write_text((brief / file).read_text().replace(right, wrong))
    assert message in wmo("plugin", "show", "brief").out
