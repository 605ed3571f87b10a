"""What the pages and reports say of a run. The search is real, and its benchmark is a script."""

import html
import re
from itertools import count
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from simulation import UNKNOWN, Lab, PassFail, edits, effect
from wmo_core import (
    Bill,
    Challenger,
    Episode,
    FindingChange,
    Ledger,
    Optimizer,
    Outcome,
    SearchOptions,
)
from wmo_dashboard import charts
from wmo_dashboard.figures import number, percent
from wmo_dashboard.rendering import render
from wmo_dashboard.server import app
from wmo_dashboard.view import RunView

CRASH = {"error": "exit 3", "owner": "candidate"}
EDITED = {"edits": "1 1\n"}


def scripted(script, tasks=0, metric="max", effects=(1,)):
    """`script(edited, number)` gives an outcome's fields. With no tasks it is a command's."""
    world = PassFail(0, tasks)
    world.metric = metric
    world.play = lambda candidate, task: Outcome(
        task_id=task.task_id, **script(effect(candidate), int(task.task_id.rpartition("-")[2]))
    )
    return Lab(Path("root"), world, {"edits": edits(*effects)})


def view_of(lab):
    return RunView(lab.context(), "latest")


def get(lab, path="/runs/latest"):
    reply = TestClient(app(lab.context()), base_url="http://localhost").get(path)
    assert reply.status_code == 200
    return reply.text


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]+>", " ", page)).split())


def report(lab, template):
    view = view_of(lab)
    return render(template, view=view, run=view.run, live=False)


def everywhere(lab):
    """The run's page and its two reports, as plain words."""
    markdown = re.sub(r"[|*\\`\u200b]", "", report(lab, "report.md"))
    return [words(get(lab)), words(report(lab, "report.html")), " ".join(markdown.split())]


def changes(table):
    return {row.key.task: row.change for row in table.rows}


def timing(clock, drift):
    return lambda edited, _: {"score": 100 - 10 * edited + drift * next(clock), "unit": "ms"}


def test_a_champion_on_a_drifting_benchmark_is_shown_by_the_pairs_of_its_proof():
    lab = scripted(timing(count(), drift=4), metric="min", effects=(0.5, 0.5, 0.5))
    run = lab.optimize(max_candidates=3, frontier="argmax")
    assert run.improved and run.candidates[-1].score > run.candidates[0].score  # as pooled
    view = view_of(lab)

    [row] = view.tables[0].rows
    assert row.change == "won" and row.shift < 0
    assert (row.before.score, row.after.score) == (run.baseline.score, run.champion.score)
    heights = [lead.point.y for lead in charts.progress(run, view.about, view.scale).leads]
    assert len(heights) > 1 and heights == sorted(set(heights), reverse=True)
    pairs = words(get(lab, f"/runs/latest/episodes?stage=benchmark&task=score&b={run.champion.id}"))
    assert "In the proof, against" in pairs and "In screening, against" in pairs


def test_noise_is_neither_won_nor_lost():
    def script(edited, run):
        wobble = edited * (1 if run % 3 else -1)
        parts = [Outcome(task_id="shaky", score=wobble), Outcome(task_id="sure", score=-edited)]
        return {"score": 100 + edited * (1 if run % 2 else -0.9), "parts": parts}

    lab = scripted(script)
    assert lab.prove(EDITED).verdict not in ("better", "worse")
    whole, parts = view_of(lab).tables
    assert whole.rows[0].change in ("could be noise", "no worse")
    assert changes(parts) == {"sure": "lost", "shaky": "could be noise"}


def test_a_candidate_that_only_led_in_screening_has_won_nothing():
    lab = scripted(timing(count(), drift=0.01), metric="min", effects=(1, 1))
    run = lab.optimize(max_candidates=2, frontier="argmax")
    [led] = [record for record in run.candidates if record.status == "promising"]
    assert changes(view_of(lab).results.of(led.id)[0]) == {"score": "could be noise"}
    assert get(lab).count('class="won"') == 1


@pytest.mark.parametrize("score", [5, -2])
def test_a_crash_in_the_proof_is_no_win_and_its_count_leads_to_it(score):
    lab = scripted(lambda edited, run: CRASH if edited and run == 23 else {"score": score + edited})
    lab.optimize(max_candidates=1)

    assert [changes(table) for table in view_of(lab).tables] == [{"score": "failed"}]
    page = get(lab)
    assert "tag crashed" in page and not re.search(r'class="(tag )?won"', page)
    [address] = re.findall(r'href="([^"]+)#errors">1 error', page)
    [address] = re.findall(r'href="([^"]+/episodes[^"]+)"', get(lab, address))
    assert "exit 3" in get(lab, html.unescape(address))
    assert 'id="errors"' in report(lab, "report.html")
    assert "1 rollout (the candidate's): exit 3" in report(lab, "report.md")


@pytest.mark.parametrize(
    ("value", "beside", "text"),
    [
        (99.96, 100.4, "99.96"),
        (100.4, 99.96, "100.4"),
        (999.7, None, "999.7"),
        (123456.7, 123456.2, "123,456.7"),
        (1.0000012, 1, "1.0000012"),
        (0.1 + 0.2, 0.3, "0.3"),
        (0.00001234, None, "0.00001234"),
        (-0.0, None, "0"),
        (1e300, -1e300, "1e+300"),
    ],
)
def test_a_number_has_the_digits_that_tell_it_apart(value, beside, text):
    assert number(value, beside) == text


def test_a_score_short_of_all_never_reads_as_all():
    assert [percent(0.9996), percent(1), percent(0.875, 0.25)] == ["99.96%", "100%", "87.5%"]


def test_a_deterministic_timing_has_its_unit_and_percentage_and_claims_no_unseen_data():
    lab = scripted(lambda e, _: {"score": 99.96 if e else 100.4, "unit": "ms"}, metric="min")
    lab.optimize(max_candidates=1, deterministic=True)
    for text in everywhere(lab):
        assert "Baseline 100.4 ms" in text and "Champion 99.96 ms" in text
        assert "+0.44 ms 0.438% lower" in text and "-0.438%" in text
        assert "The search chose by those same runs" in text
        assert "never used" not in text and "▲" not in text
    assert "100.4 ms → 99.96 ms" in words(get(lab, "/"))


def test_a_run_says_what_it_optimized_and_what_to_do_next():
    lab = scripted(lambda e, _: {"score": e, "episode": Episode(answer=f"said {e:g}")}, tasks=30)
    subject = lab.subject(
        name="support.py:agent",
        options={"world": "shop", "judge": ["/home/me/policy.py:check"]},
        goal="Refund less.",
    )
    run = lab.optimize(subject, max_candidates=1)
    task, ledger = run.proof.fixed_tasks[0], lab.context().service(Ledger)
    plan = ledger.plan(run.run)
    plan["subject"]["models"] = {"agent": "openai:small"}  # the lab has no provider to call
    ledger.save_run(run, plan)

    for text in everywhere(lab):
        for said in ("shop", "openai:small", "Refund less.", "policy.py:check"):
            assert said in text
        assert f"wmo runs export {run.run} DIR" in text and "/home/me" not in text
        assert re.search(rf"do {task.removeprefix('task-')} \(?{task}", text)
    for text in everywhere(lab)[1:]:
        assert "said 0" in text and "said 1" in text
    assert "in shop with openai:small" in words(get(lab, "/"))


@pytest.mark.parametrize("name", ["default", ""], ids=["named", "as the first release stored it"])
def test_a_comparison_that_proved_a_loss_says_so_and_claims_no_gain(name):
    lab = scripted(lambda edited, _: {"score": 1 - edited}, tasks=12)
    candidate = lab.store.commit(lab.baseline, EDITED, "")
    challenger = Challenger(candidate, "default is better than airline@v1", name=name)
    subject = lab.subject(name=name and "airline@v1")
    lab.context().service(Optimizer).prove(subject, challenger, SearchOptions())

    others = [words(get(lab, path)) for path in ("/", f"/runs/latest/candidates/{candidate.id}")]
    for text in [*everywhere(lab), *others]:
        assert "is better than" not in text and "never used" not in text
        assert "airline@v1" in text and "worse" in text
    assert "tag worse" in get(lab, "/") and "no-gain" not in get(lab)


def test_a_cost_run_is_shown_by_its_cost():
    def script(edited, _):
        return {"score": 1, "bill": Bill(calls=1, input_tokens=9, usd=0.01 if edited else 0.04)}

    lab = scripted(script, tasks=100)
    assert lab.optimize(max_candidates=1, objective="cost").improved
    for text in everywhere(lab):
        assert "Baseline $0.04" in text and "Champion $0.01" in text and "Cost -75%" in text
    assert "Screening cost" in get(lab) and "-75% cost" in get(lab, "/")


def test_the_markdown_keeps_every_loss_and_says_which_tasks_were_the_test():
    lab = scripted(lambda e, n: {"score": int(bool(e) != (n % 12 == 0))}, tasks=200)
    lab.optimize(max_candidates=1, concurrency=64)
    view, text = view_of(lab), report(lab, "report.md")
    lost = [row.key.task for table in view.tables for row in table.having("lost")]

    assert len(view.tables[0].having("won")) > 40 and view.tables[1].having("lost")
    assert all(f"({task}) | lost" in text for task in lost)
    assert text.index("### Test:") < text.index("### Validation:") < text.index("Played in screen")
    assert "Screening score" in get(lab) and "From the proof" in get(lab)


def test_no_task_is_won_on_doubt_or_by_crashing_on_its_other_tries():
    tries = count()

    def script(edited, task):
        if task == 0 and not edited:
            return {"score": 0, "episode": UNKNOWN}
        if task == 1 and edited:
            return {"score": 1, "episode": UNKNOWN}
        if task == 2:
            return {"score": 0.6} if not edited else CRASH if next(tries) else {"score": 1}
        return {"score": edited}

    lab = scripted(script, tasks=6)
    run = lab.prove(EDITED, k=2)
    view = view_of(lab)

    expected = {"task-0": "in doubt", "task-1": "in doubt", "task-2": "lost", "task-3": "won"}
    assert expected.items() <= changes(view.tables[0]).items()
    assert (
        expected.items()
        <= {
            key.task: row.change for key, row in view.grid().cells[run.proof.candidate].items()
        }.items()
    )
    assert "get_stock {}" in words(get(lab, "/runs/latest/problems"))


def test_a_pass_that_the_proof_did_not_count_is_not_won():
    lab = scripted(lambda edited, _: {"score": edited}, tasks=8)
    run = lab.prove(EDITED)
    discounted = run.proof.fixed_tasks.pop()
    lab.context().service(Ledger).save_run(run)

    [table] = view_of(lab).tables
    assert changes(table)[discounted] == "not counted"
    assert table.tally == "Test: 7 won, 0 lost, 1 not counted and 0 tied"


def test_the_turns_of_a_conversation_count_once_as_in_the_verdict():
    lab = scripted(lambda edited, task: {"score": int(edited and task != 0)}, tasks=12)
    for place, task in enumerate(lab.world.tasks):
        task.start = task.group = f"trace-{place // 2}"
        task.judges = ["policy"]
    assert lab.prove(EDITED).proof.fixed == 5
    assert view_of(lab).tables[0].tally == "Test: 5 won, 0 lost, 1 not counted and 0 tied"


def test_findings_criteria_and_an_unchecked_judge_are_shown_everywhere():
    def script(edited, task):
        if edited and task == 0:
            return CRASH
        return {"score": edited, "criteria": {"on <b>time": edited, "polite": 1}}

    lab = scripted(script, tasks=10)
    run = lab.prove(EDITED)
    run.finding, run.unchecked_judge = "late refunds", True
    run.proof.findings = [FindingChange(name="late refunds", tasks=8, before=0.25, after=0.75)]
    lab.context().service(Ledger).save_run(run)

    for text in map(html.unescape, everywhere(lab)):
        assert "late refunds 8 25% 75%" in text and re.search("Aimed at:? late refunds", text)
        assert "nobody has checked" in text and "wmo judge check" in text
        assert "on <b>time 10 0% 90%" in text and "polite 10 100% 90%" in text
        assert "on <b>time: 0 → 1" in text
    assert "unchecked judge" in get(lab, "/")


def test_the_two_scores_differ_by_the_gain_on_a_machine_that_changes_speed():
    def script(edited, run):
        slow = run % 3 == 0 or (run % 3 == 1 and not edited)
        return {"score": (100 - 10 * edited) * (3 if slow else 1), "unit": "ms"}

    lab = scripted(script, metric="min")
    run = lab.prove(EDITED)
    assert (run.baseline.score, run.proof.score, run.proof.gain) == (300, 270, 30)
    [row] = view_of(lab).tables[0].rows
    assert (row.before.score, row.after.score, row.shift) == (300, 270, -0.1)
    assert "300 ms → 270 ms" in words(get(lab, "/"))


def test_a_task_that_is_steadily_far_worse_is_a_caution_beside_a_proven_gain():
    def script(edited, run):
        scores = {"slow": 10 + 5 * edited, "fast": 90 - 30 * edited, "same": 40 + edited / 10}
        parts = [Outcome(task_id=name, score=score) for name, score in scores.items()]
        return {"score": sum(scores.values()), "parts": parts}

    lab = scripted(script, metric="min")
    run = lab.prove(EDITED)
    assert run.improved and run.proof.behind_tasks == ["slow"]
    found = changes(view_of(lab).tables[1])
    assert (found["slow"], found["same"]) == ("behind", "could be noise")
    for text in everywhere(lab):
        assert 'Caution: the task "slow" got worse, from 10 to 15 (+50%)' in text
        assert "behind on a task" in text and "--root root" in text
    page = get(lab)
    assert page.index("Proven:") < page.index('class="figures"') < page.index("Caution:")


def test_a_dearer_candidate_is_not_tagged_no_worse_where_a_lower_cost_was_sought():
    def script(edited, _):
        return {"score": 1, "bill": Bill(calls=1, usd=1 + 4 * edited)}

    lab = scripted(script, tasks=32)
    assert lab.prove(EDITED, objective="cost").verdict == "no worse"
    assert "costs more" in words(get(lab, "/"))
    view = view_of(lab)
    view.about.subject.models["judge"] = "openai:never-called"
    assert "Judge's model" not in dict(view.facts)
