"""What the search leaves to others: the kind of subject, the next parent, settings and prices."""

import ast
import threading
import time
from argparse import ArgumentParser
from pathlib import Path
from types import SimpleNamespace

import pytest

import wmo_search
from orders import HELP, IDLE, OPTIMIZE, agent, record_traces
from repositories import committed, git, write
from simulation import Lab, PassFail, edits
from wmo_core import (
    CandidateError,
    CandidateRecord,
    Command,
    Component,
    Context,
    Report,
    SubjectKind,
    UsageError,
    hookimpl,
)
from wmo_core.registry import Registry
from wmo_core.testing import ContractError, check_frontier

SCORE = """printf '{"score": %s}' $(cat size)"""


@pytest.fixture
def shop(wmo, endpoint):
    endpoint.script = agent
    record_traces(60)
    assert wmo("build", "--file", "traces.jsonl", "--name", "shop").status == 0


def announcing(hook, name, value, monkeypatch):
    """A plugin with this one component."""
    monkeypatch.setattr("simulation.ANNOUNCED", value, raising=False)
    components = [Component(name, "simulation:ANNOUNCED")]
    return SimpleNamespace(**{hook: hookimpl(lambda: components)})


def test_the_search_itself_names_no_kind_of_subject_and_parses_no_flags():
    package = Path(wmo_search.__file__).parent
    files = [*package.glob("*.py"), *package.glob("gates/*.py")]
    assert len(files) > 20
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant):
                assert node.value not in ("harness", "repo", "prompt", "SYSTEM.md"), file
            elif isinstance(node, ast.alias):
                assert node.name not in ("Harnesses", "Worlds", "Namespace", "argparse"), file


def test_a_third_party_kind_instructs_checks_and_keeps(tmp_path, monkeypatch):
    kept, goals = {}, []

    class Recipe(SubjectKind):
        def usual_proposers(self, subject, options):
            return ["not-installed", "cook"]

        def rules(self, subject):
            return ["Never add 0.9."]

        def check(self, subject, parent, changes):
            if "0.9" in changes["edits"]:
                raise CandidateError("too salty")

        def keep(self, subject, champion):
            kept[subject.save_as] = champion.files["edits"]
            return "the cookbook"

    def cook(parent, evidence):
        goals.append(evidence.goal)
        return edits(0.9, 0.6)(parent, evidence)

    plugin = announcing("wmo_subjects", "recipe", Recipe, monkeypatch)
    lab = Lab(tmp_path, PassFail(0), {"cook": cook}, [plugin])
    subject = lab.subject(save_as="soup").model_copy(update={"kind": "recipe"})
    run = lab.optimize(subject, proposer=[], max_candidates=2)

    assert [record.status for record in run.candidates] == ["baseline", "rejected", "champion"]
    assert run.candidates[1].reason == "too salty"
    assert (run.subject, run.saved_as, kept) == ("recipe", "the cookbook", {"soup": "2 0.6\n"})
    assert "Never add 0.9." in goals[0]


def test_a_champion_that_nothing_could_keep_is_refused_before_the_run(tmp_path):
    lab = Lab(tmp_path, PassFail(0), {"p": edits(0.6)})
    with pytest.raises(UsageError, match='kind of subject "prompt"'):
        lab.optimize(lab.subject(save_as="shop"))
    assert lab.played == []


def test_a_frontier_in_a_file_chooses_every_parent_and_is_found_again_on_resume(
    tmp_path, monkeypatch
):
    Path("mine.py").write_text("def oldest(choice):\n    return choice.contenders[0].id\n")
    world = PassFail(0, 200, chances=(0.05,))
    lab = Lab(tmp_path, world, {"p": edits(0.3, 0.3, 0.3, 0.3)})
    lab.optimize(frontier="mine.py:oldest", max_candidates=3)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    baseline, first, *later = lab.resume(max_candidates=4).candidates
    assert first.parent == baseline.id
    assert [record.parent for record in later] == [first.id] * 3
    assert sum(record.gain > first.gain for record in later) >= 2  # argmax would have moved on


def test_a_frontier_sees_children_and_cannot_change_the_runs_options(tmp_path, monkeypatch):
    children = []

    def meddling(choice):
        children.append(choice.contenders[0].children)
        choice.options.alpha = 0.4
        return choice.contenders[0].id

    plugin = announcing("wmo_frontiers", "meddling", meddling, monkeypatch)
    lab = Lab(tmp_path, PassFail(0), {"p": edits(-1, -1, 0.6)}, [plugin])
    run = lab.optimize(frontier="meddling", max_candidates=3)
    assert (children, run.proof.alpha) == ([0, 1, 2], 0.05)


def test_a_frontier_that_picks_no_contender_fails_the_run_by_name(tmp_path, monkeypatch):
    plugin = announcing("wmo_frontiers", "lost", lambda choice: "nobody", monkeypatch)
    run = Lab(tmp_path, PassFail(0), {"p": edits(0.6)}, [plugin]).optimize(frontier="lost")
    assert run.status == "failed"
    assert "the frontier lost chose 'nobody'" in run.result
    with pytest.raises(ContractError, match="a contender's id"):
        check_frontier(lambda choice: "nobody")


@pytest.mark.parametrize("error", [IndexError("empty"), SystemExit(0)])
def test_a_frontier_that_raises_or_exits_fails_the_run_by_name(tmp_path, monkeypatch, error):
    def broken(choice):
        raise error

    plugin = announcing("wmo_frontiers", "broken", broken, monkeypatch)
    lab = Lab(tmp_path, PassFail(0), {"p": edits(0.6)}, [plugin])
    assert lab.optimize(frontier="broken").result.startswith("the frontier broken failed")
    assert lab.exit_status == 1


@pytest.mark.parametrize("flags", [["--gate", "false"], ["--metric", "min"]])
def test_a_commits_flag_is_refused_for_two_agents_and_not_ignored(wmo, shop, endpoint, flags):
    ran = wmo("compare", "openai:gpt-4o-mini", "openai:gpt-4o", *flags)
    assert (ran.status, endpoint.requests) == (2, [])
    assert "for comparing commits" in ran.err


def test_each_built_in_frontier_keeps_the_contract_and_a_misspelt_one_is_refused(wmo, shop):
    for _, component in Context().registry.components("frontier"):
        check_frontier(component.name)
    ran = wmo(*OPTIMIZE, "--frontier", "sofmax", "--dry-run")
    assert (ran.status, 'Did you mean "softmax"?' in ran.err) == (2, True)


def test_a_resumed_run_cannot_be_given_another_error_rate(tmp_path):
    lab = Lab(tmp_path, PassFail(0), {"p": edits(0.1)})
    lab.optimize(max_candidates=1)
    with pytest.raises(UsageError, match="keeps its alpha"):
        lab.resume(alpha=0.4, max_candidates=2)


def test_a_reason_that_reads_like_a_proof_is_no_proof(tmp_path):
    statuses = []

    def propose(parent, evidence):
        statuses.append([record.status for record in evidence.earlier])
        raise RuntimeError("no luck. In the proof it won")

    Lab(tmp_path, PassFail(0), {"p": propose}).optimize(max_candidates=2)
    assert statuses[-1] == ["baseline", "rejected"]


def test_a_reason_stored_by_the_first_release_is_split_into_its_fields():
    reason = "better: won 3; 2 errors, such as: no order A17. In the proof it won 9 and lost 1"
    record = CandidateRecord.model_validate({"id": "a", "status": "dropped", "reason": reason})
    assert record.screening == "better: won 3; 2 errors"
    assert (record.screening_error, record.proof) == ("no order A17", "won 9 and lost 1")
    assert record.reason == reason
    assert CandidateRecord.model_validate(record.model_dump()) == record


@pytest.mark.parametrize("where", ["variable", "file", "flag"])
def test_commits_are_compared_by_the_metric_wherever_it_is_set(wmo, monkeypatch, where):
    committed({"size": "5"})
    write({"size": "9"})
    git("commit", "-qam", "Grow")
    flags = ["--metric", "min"] if where == "flag" else []
    if where == "variable":
        monkeypatch.setenv("WMO_BENCHMARK_COMMAND_METRIC", "min")
    if where == "file":
        Path("wmo.toml").write_text('[benchmark.command]\nmetric = "min"')
    flags += ["--benchmark", SCORE, "--deterministic", "--fail-on-regression", "--json"]
    ran = wmo("compare", "HEAD~", "HEAD", *flags)
    assert (ran.status, ran.json["improved"], ran.json["proof"]["regression"]) == (1, False, True)


@pytest.mark.parametrize("plugin", ["a-first", "z-last"])
def test_a_dry_run_uses_the_price_that_the_meter_bills(wmo, shop, monkeypatch, plugin):
    prices = SimpleNamespace(price=lambda model, usage: 0.25, record=lambda receipt: None)
    hooks, installed = announcing("wmo_receipts", "dear", prices, monkeypatch), Registry.installed

    def with_prices(disabled):
        registry = installed(disabled)
        registry.add(plugin, hooks)
        registry.plugins.sort(key=lambda one: one.name)
        return registry

    monkeypatch.setattr(Registry, "installed", with_prices)
    flags = [*OPTIMIZE, "--proposer", IDLE, "--max-candidates", 1]
    estimate, bill = wmo(*flags, "--dry-run").json, wmo(*flags).json["bill"]
    assert estimate["usd"] / estimate["calls"] == bill["usd"] / bill["calls"] == 0.25


def test_a_dry_run_of_two_models_prices_both(wmo, shop):
    cheap, dear = "openai:gpt-4o-mini", "openai:gpt-4o"
    usd = {
        sides: wmo("compare", *sides, "--dry-run", "--json").json["usd"]
        for sides in [(cheap, cheap), (cheap, dear), (dear, dear)]
    }
    assert usd[cheap, dear] == pytest.approx((usd[cheap, cheap] + usd[dear, dear]) / 2)
    assert usd[cheap, cheap] < usd[dear, dear]


@pytest.mark.parametrize(("setting", "most"), [("", 8), ("[benchmark.world]\nconcurrency = 2", 2)])
def test_no_more_episodes_run_at_once_than_the_help_says(wmo, shop, endpoint, setting, most):
    running, seen, lock = set(), [], threading.Lock()

    def slow(body):
        with lock:
            running.add(threading.get_ident())
            seen.append(len(running))
        time.sleep(0.05)
        running.remove(threading.get_ident())
        return agent(body)

    endpoint.script = slow
    Path("wmo.toml").write_text(setting)
    assert "episodes (8)" in " ".join(wmo("optimize", "harness", "--help").out.split())
    assert wmo(*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1).status == 0
    assert 1 < max(seen) <= most


def test_a_search_service_put_in_place_of_ours_still_drives_a_repository(monkeypatch):
    class OwnSearch:
        def configure(self, parser, *, proposing=True):
            parser.add_argument("--depth")

        def optimize(self, subject, args):
            return Report([subject.kind, subject.targets, args.depth])

        def prove(self, subject, challenger, hypothesis, args):
            return Report([challenger.files["size"], hypothesis])

    committed({"size": "5"})
    context = Context(registry=Registry.installed(["search"]))
    context.registry.add("mine", announcing("wmo_services", "search", OwnSearch, monkeypatch))

    def run(name, *words):
        command, parser = context.create(Command, name), ArgumentParser()
        command.configure(parser)
        words = [*words, "--benchmark", "cat {target}", "--target", "size"]
        return command.run(parser.parse_args(words)).data

    assert run("optimize repo", "--depth", "3") == ["repo", ["size"], "3"]
    write({"size": "6"})
    assert run("try", "-m", "Bigger") == ["6", "Bigger"]
