from pathlib import Path

import pytest

from wmo_core import Context, UsageError, Variables

FILE = """\
# a comment
export PLAIN=secret-value # another
SPACED = two words
HASH=a#b
SINGLE='$PLAIN \\n # kept'
DOUBLE="tab\\t \\"quoted\\" $PLAIN"
LINES="one
two"
EMPTY=
"""


@pytest.fixture
def variables():
    return Context().service(Variables)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_a_file_is_read_with_nothing_expanded(wmo, variables, encoding, newline):
    Path(".env").write_text(FILE, encoding=encoding, newline=newline)
    assert wmo("env", "load", ".env", "--all").status == 0
    assert variables.loaded() == {
        "PLAIN": "secret-value",
        "SPACED": "two words",
        "HASH": "a#b",
        "SINGLE": "$PLAIN \\n # kept",
        "DOUBLE": 'tab\t "quoted" $PLAIN',
        "LINES": "one\ntwo",
        "EMPTY": "",
    }


def test_no_value_is_stored_or_shown(wmo):
    Path(".env").write_text(FILE)
    said = [wmo("env", "load", ".env", "--allow", "PLAIN"), wmo("env", "show", "--json")]
    stored = "".join(path.read_text() for path in Path(".wmo").iterdir())
    assert "secret-value" not in stored + "".join(ran.out + ran.err for ran in said)
    assert list(said[1].json["variables"]) == ["PLAIN"]


def test_files_are_read_afresh_and_the_last_loaded_wins(wmo, variables):
    Path("a").write_text("X=a\nY=a")
    Path("b").write_text("X=b")
    wmo("env", "load", "a", "--all")
    wmo("env", "load", "b", "--all")
    Path("b").write_text("X=new")
    assert variables.loaded() == {"X": "new", "Y": "a"}
    wmo("env", "load", "./a", "--allow", "X")
    assert variables.loaded() == {"X": "a"}
    Path("a").unlink()
    with pytest.raises(UsageError, match="wmo env clear"):
        variables.loaded()
    assert wmo("env", "clear").status == 0 and variables.loaded() == {}


def test_the_shell_is_inherited_less_the_keys(variables, monkeypatch):
    keys = ["ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "MODAL_TOKEN_SECRET", "WMO_WORKER_TOKEN"]
    others = ["OPENAI_BASE_URL", "AWS_REGION", "MY_SERVICE_TOKEN", "TOKENIZERS_PARALLELISM"]
    for name in keys + others:
        monkeypatch.setenv(name, f"value-of-{name}")
    assert [name for name in keys + others if name in variables.inherited()] == others
    assert set(keys) <= set(variables.withheld())
    assert variables.mask("got value-of-ANTHROPIC_API_KEY!") == "got [ANTHROPIC_API_KEY]!"


@pytest.mark.parametrize(
    ("text", "flags", "told"),
    [
        ("A=1\nsk-pasted-secret\n", ["--all"], "line 2 is not KEY=value"),
        ('A="sk-pasted-secret\n', ["--all"], "line 1"),
        ("TOKEN=1", ["--allow", "TOKN"], 'Did you mean "TOKEN"?'),
        ("A=1", ["--allow", ","], "names no variable"),
        ("A=1", [], "--all"),
    ],
)
def test_bad_input_is_named_and_saves_nothing(wmo, text, flags, told):
    Path(".env").write_text(text)
    ran = wmo("env", "load", ".env", *flags)
    assert ran.status == 2 and told in ran.err and "sk-pasted" not in ran.err
    assert wmo("env", "show", "--json").json["sources"] == []
