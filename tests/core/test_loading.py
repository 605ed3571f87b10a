"""Installed plugins: sound, broken, disabled, and at odds with each other."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from wmo_core import Context, Episode, Judge, Task, UsageError

JUDGE = """
def score(task, episode):
    return {score}

@hookimpl
def wmo_judges():
    return [Component("tone", __name__ + ":score")]
"""


def judges(component):
    return f"@hookimpl\ndef wmo_judges():\n    return {component}"


def score(spec):
    return Context().create(Judge, spec).judge(Task(task_id="t", instruction="Hi"), Episode())


def test_a_plugin_is_listed_with_what_it_provides_and_can_be_used(install, listed, wmo):
    install("one", JUDGE.format(score=0.25))
    entry = listed("one")
    assert (entry["version"], entry["status"]) == ("1.2", "ok")
    assert entry["provides"] == {"judge": ["tone"]}
    rows = [line.split() for line in wmo("--plugins").out.splitlines()]
    assert ["one", "1.2", "ok", "judge:", "tone"] in rows
    assert score("tone") == 0.25


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_sdk", "No module named 'no_such_sdk'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('no licence')", "no licence"),
        ("WMO_API = 2", "written for plugin API 2, and this wmo has API 1"),
        ("@hookimpl\ndef wmo_judge(): return []", 'Did you mean "wmo_judges"?'),
        ("def wmo_jugdes(): return []", 'Did you mean "wmo_judges"?'),
        ("def wmo_judges(): return []", "lacks the @hookimpl decorator"),
        ("@hookimpl\ndef wmo_run_finished(runs): pass", 'Did you mean "run"?'),
        ("@hookimpl\ndef wmo_run_finished(run=None): pass", "required argument"),
        ("@hookimpl\nasync def wmo_run_finished(run): pass", "no async"),
        (judges("1 / 0"), "ZeroDivisionError"),
        (judges("Component('a', 'b:c')"), "must return a list of Component"),
        (judges("[Component('a', print)]"), "must give strings"),
        (judges("[Component('a:b', 'b:c')]"), 'no ":" or "/"'),
        (judges("[Component('a', 'b:c')] * 2"), "a name of its own"),
        (judges("[Component('a', 'b:c', requires=['boto3'])]"), "must write requires as"),
    ],
)
def test_a_broken_plugin_is_listed_with_its_cause_and_the_rest_work(
    install, listed, wmo, source, cause
):
    install("bad", source)
    install("good", JUDGE.format(score=1))
    entry = listed("bad")
    assert (entry["status"], entry["provides"]) == ("broken", {})
    assert cause in entry["cause"]
    assert cause in wmo("--plugins").out
    assert score("tone") == 1


def test_a_missing_component_points_to_a_plugin_that_did_not_load(install):
    install("bad", "import no_such_sdk")
    with pytest.raises(UsageError, match="bad is broken"):
        score("tone")


def test_what_a_plugin_prints_on_import_stays_out_of_the_json(install, wmo):
    install("loud", "print('Welcome!')")
    ran = wmo("--plugins", "--json")
    assert "loud" in [plugin["name"] for plugin in ran.json]
    assert "Welcome!" in ran.err


def test_a_hook_of_a_later_wmo_may_be_marked_optional(install, listed):
    install("new", "@hookimpl(optionalhook=True)\ndef wmo_run_paused(run): pass")
    assert listed("new")["status"] == "ok"


def test_a_plugin_installed_alone_and_in_the_bundle_is_listed_once(install, listed):
    install("one", JUDGE.format(score=1))
    site = install("one", JUDGE.format(score=1), package="wmo")
    assert len(list(site.glob("*.dist-info"))) == 2
    assert listed("one")["package"] == "acme-one"


@pytest.mark.parametrize("name", ["one", "acme-one"])
@pytest.mark.parametrize("by", ["file", "variable"])
def test_a_disabled_plugin_is_never_imported(install, listed, monkeypatch, name, by):
    install("one", JUDGE.format(score=1))
    if by == "file":
        Path("wmo.toml").write_text(f'[plugins]\ndisabled = ["{name}"]')
    else:
        monkeypatch.setenv("WMO_DISABLE_PLUGINS", f"demo, {name}")
    assert listed("one")["status"] == "disabled"
    assert "acme_one" not in sys.modules
    with pytest.raises(UsageError, match="one is disabled"):
        score("tone")


def test_disabling_a_misspelt_plugin_warns(install, wmo, monkeypatch):
    install("notify", "")
    monkeypatch.setenv("WMO_DISABLE_PLUGINS", "notfy")
    assert 'Did you mean "notify"?' in wmo("--plugins").err


def test_two_components_of_one_name_have_no_winner_until_the_user_chooses(install, wmo):
    install("one", JUDGE.format(score=0.1))
    install("two", JUDGE.format(score=0.2))
    with pytest.raises(UsageError, match="Write acme-one/tone or acme-two/tone"):
        score("tone")
    assert "also called tone" in wmo("--plugins").out
    assert (score("acme-one/tone"), score("acme-two/tone")) == (0.1, 0.2)
    Path("wmo.toml").write_text('[plugins]\ndisabled = ["acme-one"]')
    assert score("tone") == 0.2


def test_an_unknown_component_gets_the_nearest_name(install):
    install("one", JUDGE.format(score=1))
    with pytest.raises(UsageError, match=r'unknown judge "toen"\. Did you mean "tone"\?'):
        score("toen")


def test_a_missing_sdk_is_listed_with_its_command_and_nothing_is_imported_to_find_out(
    install, listed
):
    needs = {"acme_sdk.cloud": "acme-sdk[cloud]>=2", "acme_sdk.base": "acme-base"}
    site = install("one", judges(f"[Component('tone', 'x:y', requires={needs})]"))
    (site / "acme_sdk").mkdir()
    (site / "acme_sdk/__init__.py").touch()
    (site / "acme_sdk/base.py").touch()
    entry = listed("one")
    [problem] = entry["problems"]
    assert entry["status"] == "ok"
    assert problem.endswith("'acme-sdk[cloud]>=2'")
    assert sys.executable in problem
    assert "acme_sdk" not in sys.modules
    with pytest.raises(UsageError, match=r"Run: .*pip install .*acme-sdk"):
        score("tone")


def test_an_event_hook_that_raises_is_logged_and_spoils_nothing(install, capfd):
    for name in ("a", "z"):
        install(name, "@hookimpl\ndef wmo_run_finished(run):\n    run.clear()\n    1 / 0")
    install(
        "m", "seen = []\n@hookimpl(specname='wmo_run_finished')\ndef note(run): seen.extend(run)"
    )
    Context().emit("wmo_run_finished", run=["r1"])
    assert sys.modules["acme_m"].seen == ["r1"]
    assert capfd.readouterr().err.count("wmo_run_finished failed: ZeroDivisionError") == 2


LOADED = """
import json, sys, importlib_metadata, pluggy
importlib_metadata.version("pluggy"), importlib_metadata.entry_points()
before = set(sys.modules)
from wmo_core import main
main(sys.argv[1:])
print(json.dumps(sorted(set(sys.modules) - before)), file=sys.stderr)
"""


@pytest.mark.parametrize("flag", ["--help", "--plugins"])
def test_help_and_the_listing_import_no_library_and_no_component(flag):
    done = subprocess.run([sys.executable, "-c", LOADED, flag], capture_output=True, check=True)
    loaded = json.loads(done.stderr)
    light = {*sys.stdlib_module_names, "wmo_core", "pluggy", "importlib_metadata"}
    rest = {name for name in loaded if name.split(".")[0] not in light}
    assert rest == {plugin.module for plugin in Context().registry.plugins}


def test_event_hooks_run_with_tryfirst_first_and_trylast_last(install):
    for name, how in {"a": "trylast=True", "b": "tryfirst=True", "c": ""}.items():
        install(name, f"@hookimpl({how})\ndef wmo_run_finished(run):\n    run()('{name}')")
    order = []
    Context().emit("wmo_run_finished", run=lambda: order.append)
    assert order == ["b", "c", "a"]
