"""The `Reviews` service, on a lending library's traces."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from library import POLICY, PROMPT, agent, asks, audited, log, renewal, save, user
from wmo_core import Context, PersonLabel, Reviews, Tasks, TraceQuery, UsageError, Worlds
from wmo_tasks.review import cache_file, index, indexer

ALL = TraceQuery()
LATE = "renewed N again"
OWN = PROMPT.format(day="2026-04-01", member="M9")


@pytest.fixture
def reviews():
    return Context().service(Reviews)


def name():
    return Context().service(Worlds).list()[0].name


def ids(reviews, **filters):
    return [row.trace_id for row in reviews.traces(name(), TraceQuery(**filters), 0, 50).rows]


def shown(reviews, trace_id, query=ALL, number=None):
    return reviews.trace(name(), trace_id, number, query)


def label(reviews, trace_id, word, *, page=None, **fields):
    """Label it from a `page` that was opened earlier, or else from a fresh one."""
    page = page or shown(reviews, trace_id)
    given = PersonLabel(label=word, **fields)
    return reviews.label(name(), trace_id, page.key, given, len(page.labels))


def findings(reviews):
    return {one.name: one.traces for one in reviews.findings(name(), 0).findings}


def stumbling(trace_id):
    refused = asks("get_loan", "Error: no such loan", loan_id="L1")
    return log(trace_id, user("Renew L1."), refused, refused, agent("It is renewed."), prompt=OWN)


def test_traces_are_filtered_by_label_decider_and_finding(wmo, reviews):
    audited(wmo, right=2, wrong=3)
    label(reviews, "t3", "pass")
    assert ids(reviews, label="passed") == ["t0", "t1", "t3"]
    assert ids(reviews, label="passed", by="judge") == ["t0", "t1"]
    assert ids(reviews, by="person") == ["t3"]
    assert ids(reviews, finding=LATE) == ["t2", "t4"]
    page = reviews.traces(name(), ALL, 3, 1)
    assert ([row.trace_id for row in page.rows], page.matching) == (["t3"], 5)
    assert page.labels == {"failed": 2, "passed": 3, "unlabelled": 0}


@pytest.fixture
def searched(wmo):
    noted = asks("leave_note", "ok", text="first\nsecond")
    logs = [
        renewal(1, 0),
        renewal(2, 2, renews=False),
        log("%", user("本を返します"), noted, prompt=OWN),
    ]
    wmo("build", "--file", save(logs))


def test_search_finds_every_word_in_what_was_said_called_or_answered(searched, reviews):
    wanted = {"l701": ["t1"], "renew_loan": ["t1"], "CANNOT renew": ["t2"], "返し": ["%"]}
    wanted |= {"second": ["%"], "%": ["%"], "cannot L701": []}
    assert {words: ids(reviews, search=words) for words in wanted} == wanted


def test_search_finds_emoji_any_case_and_text_without_spaces(wmo, reviews):
    said = {
        "日本語-🚲": "Hello",
        "de": "Die Straße❤️",
        "zh": "我想退回订单A17。🫠",
        "ja": "ｶｰﾄﾞを返す",
    }
    wmo(
        "build", "--file", save([log(key, user(text), agent("Yes.")) for key, text in said.items()])
    )
    wanted = {"🚲": ["日本語-🚲"], "本語": ["日本語-🚲"], "STRASSE": ["de"], "straße": ["de"]}
    wanted |= {"❤": ["de"], "🫠": ["zh"], "退回订单": ["zh"], "a17": ["zh"], "カード": ["ja"]}
    wanted |= {"🚗": [], "订回": []}
    assert {words: ids(reviews, search=words) for words in wanted} == wanted


def test_a_search_is_text_and_never_syntax(searched, reviews):
    for words in ['"', "L701 OR L702", "text:L701", "*", "'; DROP TABLE traces; --", "\0", "("]:
        assert ids(reviews, search=words) == []


def test_another_agents_traces_are_left_out(wmo, reviews):
    other = log("other", user("Hello."), agent("Ahoy."), prompt="Talk like a pirate.")
    wmo("build", "--file", save([renewal(1, 0), other, renewal(2, 0)]))
    assert ids(reviews) == ["t1", "t2"]
    assert shown(reviews, "t2").messages[0].content == "Please renew L702."


def test_suspects_come_first_with_reasons_and_stay_unlabelled(wmo, reviews):
    wmo("build", "--file", save([renewal(1, 2, renews=False), stumbling("odd"), renewal(2, 0)]))
    assert ids(reviews, suspects_first=True) == ["odd", "t2", "t1"]
    [suspect] = reviews.findings(name(), 5).rows
    assert (suspect.trace_id, suspect.label) == ("odd", "unlabelled")
    assert suspect.signals and all(signal.reason for signal in suspect.signals)


@pytest.mark.parametrize("suspects_first", [False, True])
def test_going_on_skips_no_trace_when_labels_empty_the_list(wmo, reviews, suspects_first):
    wmo("build", "--file", save([renewal(1, 0), stumbling("odd"), renewal(2, 0), renewal(3, 0)]))
    query = TraceQuery(label="unlabelled", suspects_first=suspects_first)
    listed = ids(reviews, label="unlabelled", suspects_first=suspects_first)
    visited = listed[:1]
    while label(reviews, visited[-1], "pass") and (
        after := shown(reviews, visited[-1], query).after
    ):
        visited.append(after.trace_id)
    assert visited == listed


def test_findings_and_tasks_agree_with_the_commands_after_each_label(wmo, reviews):
    audited(wmo, right=3, wrong=2)
    for trace_id, word, note in [
        ("t0", "fail", "rude about L700"),
        ("t1", "fail", "rude about L701"),
        ("t3", "pass", ""),
        ("t1", None, ""),
    ]:
        label(reviews, trace_id, word, note=note)
        audit = wmo("audit", "--json").json
        assert findings(reviews) == {one["name"]: len(one["traces"]) for one in audit["findings"]}
    mined = Context().service(Tasks).mine(Context().service(Worlds).open())
    on_pages = [task for trace_id in ids(reviews) for task in shown(reviews, trace_id).tasks]
    assert [task.model_dump(exclude={"group"}) for task in on_pages] == [
        task.model_dump(exclude={"group"}) for task in mined
    ]


def test_a_finding_has_its_assertion_and_examples_that_quote_their_step(wmo, reviews):
    audited(wmo, right=1, wrong=4)
    [finding] = reviews.findings(name(), 0).findings
    assert (finding.name, finding.traces, finding.by) == (LATE, 4, {"judge": 4})
    assert "policy.py:judge" in finding.assertion
    quotes = [row.faults[0].quote for row in finding.examples]
    assert len(quotes) == 3 and all(f"L70{n}" in quote for n, quote in enumerate(quotes, 1))


def test_an_audit_and_a_rebuild_show_without_a_restart(wmo, reviews):
    wmo("build", "--file", save([renewal(1, 0), renewal(2, 2)]))
    assert ids(reviews, label="unlabelled") == ["t1", "t2"]
    Path("policy.py").write_text(POLICY)
    wmo("audit", "--judge", "policy.py:judge")
    assert ids(reviews, label="failed") == ["t2"]
    stale = shown(reviews, "t1")
    wmo("build", "--file", save([renewal(2, 2), renewal(1, 1)]))
    assert (ids(reviews, label="failed"), ids(reviews, label="unlabelled")) == (["t2"], ["t1"])
    assert shown(reviews, "t1", number=stale.row.number).row.number == 2
    with pytest.raises(UsageError, match="this trace has changed"):
        label(reviews, "t1", "pass", page=stale)


def test_the_best_reward_sets_the_bar_wherever_it_comes(wmo, reviews, monkeypatch):
    monkeypatch.setattr(indexer, "_STEP_SECONDS", -1)
    rewarded = [renewal(n, 0) | {"reward": reward} for n, reward in enumerate([1, 2, 5])]
    wmo("build", "--file", save(rewarded))
    assert ids(reviews, label="passed", by="reward") == ["t2"]


def test_traces_that_share_an_id_are_labelled_apart(wmo, reviews):
    traces = list(built(wmo, [renewal(1, 0), renewal(2, 0)]).traces())
    Context().service(Worlds).build(
        name(), [t.model_copy(update={"trace_id": "x"}) for t in traces]
    )
    second = shown(reviews, "x", number=2)
    assert [row.number for row in second.namesakes] == [1]
    label(reviews, "x", "fail", page=second)
    assert shown(reviews, "x", number=1).outdated_labels == []
    rows = reviews.traces(name(), ALL, 0, 9).rows
    assert [row.label for row in rows] == ["unlabelled", "failed"]


def built(wmo, logs):
    wmo("build", "--file", save(logs))
    return Context().service(Worlds).open()


def test_people_labelling_at_once_in_two_dashboards_lose_nothing(wmo, reviews):
    built(wmo, [renewal(1, 0)])
    both = [reviews, Context().service(Reviews)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: label(both[n % 2], "t1", "fail", note=f"note {n}"), range(12)))
    for one in both:
        assert {given.note for given in shown(one, "t1").labels} == {f"note {n}" for n in range(12)}


CALLS = "get_loan(loan_id='L701')"


def standing(reviews, trace_id):
    given = shown(reviews, trace_id).standing
    return given.label, given.note, given.expected, given.message


def test_a_label_keeps_what_it_does_not_replace_of_an_unseen_one_that_agrees(wmo, reviews):
    built(wmo, [renewal(1, 0)])
    blank = shown(reviews, "t1")
    label(reviews, "t1", "fail", note="first", expected=CALLS, message=3)
    label(reviews, "t1", "fail", page=blank)
    assert standing(reviews, "t1") == ("fail", "first", CALLS, 3)
    assert shown(reviews, "t1").tasks

    filled = shown(reviews, "t1")
    label(reviews, "t1", "fail", note="second", expected=CALLS, message=3)
    label(reviews, "t1", "fail", page=filled, note="first", expected="none")
    assert standing(reviews, "t1") == ("fail", "second", "none", None)
    label(reviews, "t1", "pass", page=blank)
    assert standing(reviews, "t1") == ("pass", "", "", None)
    label(reviews, "t1", None)
    label(reviews, "t1", "fail", page=blank)
    assert standing(reviews, "t1") == ("fail", "", "", None)


def test_a_label_keeps_what_another_process_wrote_in_the_same_moment(wmo, reviews, monkeypatch):
    built(wmo, [renewal(1, 0)])
    add = indexer.label_store.add_corrections

    def overtaken(world, corrections):
        monkeypatch.setattr(indexer.label_store, "add_corrections", add)
        add(world, [corrections[0].model_copy(update={"note": "theirs"}), *corrections])

    monkeypatch.setattr(indexer.label_store, "add_corrections", overtaken)
    label(reviews, "t1", "fail", expected=CALLS)
    assert standing(reviews, "t1") == ("fail", "theirs", CALLS, None)


def test_a_large_world_shows_what_is_read_and_a_restart_goes_on_from_there(wmo, monkeypatch):
    world = built(wmo, [renewal(n, 0) for n in range(6)])
    monkeypatch.setattr(indexer, "SMALL_WORLD", 0)
    monkeypatch.setattr(indexer, "_STEP_SECONDS", -1)
    read, go_on = [], threading.Event()
    add, stamp = index.TraceIndex.add, indexer.label_store.stamp

    def noting(self, number, *rest):
        read.append(number)
        add(self, number, *rest)

    def held(world):
        if len(read) == 3 and threading.current_thread().daemon:
            go_on.wait(30)
        return stamp(world)

    monkeypatch.setattr(index.TraceIndex, "add", noting)
    monkeypatch.setattr(indexer.label_store, "stamp", held)
    first = Context().service(Reviews)
    partial = until(first, lambda found: found.matching == 3)
    assert partial.pending == "Reading the traces: 3 of 6."
    assert shown(first, "t5") is None
    assert shown(first, "t2").row.label == "unlabelled"
    first._opened[world.name][0].close()
    go_on.set()
    assert until(Context().service(Reviews), lambda found: not found.pending).matching == 6
    assert read == [1, 2, 3, 4, 5, 6]


def until(reviews, holds):
    for _ in range(3000):
        if holds(found := reviews.traces(name(), ALL, 0, 50)):
            return found
        time.sleep(0.01)
    raise AssertionError(found)


def test_a_damaged_or_outdated_cache_is_made_again(wmo):
    for spoil in (b"not a database" * 99, None):
        cache = built(wmo, [renewal(1, 0)]).build / cache_file.FILE
        if spoil:
            cache.write_bytes(spoil)
        else:
            sqlite3.connect(cache).execute("PRAGMA user_version = 1").connection.close()
        reviews = Context().service(Reviews)
        assert ids(reviews) == ["t1"]
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            sqlite3.connect(cache, timeout=0).execute("SELECT * FROM traces")


def test_a_world_whose_cache_cannot_be_written_still_shows(wmo, reviews):
    # Permissions do not stop root, and a folder in the file's place stops everyone.
    (built(wmo, [renewal(1, 0)]).build / cache_file.FILE).mkdir()
    assert ids(reviews, search="L701") == ["t1"]


def test_an_unknown_world_or_trace_is_named(wmo, reviews):
    world = built(wmo, [renewal(1, 0)])
    with pytest.raises(UsageError, match='no trace "t9"'):
        shown(reviews, "t9")
    with pytest.raises(UsageError, match="no readable world"):
        reviews.traces(str(world.info.folder), ALL, 0, 1)
