"""Findings, traces and labels in real Chromium, and who may write a label."""

import json
import shutil
import socket
import threading
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from fixtures import need
from library import agent, asks, audited, log, renewal, save, user
from wmo_core import Context, InnerCall, ToolCall, Worlds
from wmo_dashboard.review.access import address
from wmo_dashboard.server import app

MARKUP = '<img src=x onerror="document.title=1"></textarea></pre>&amp;\'?#/ ../é'
LATE = "renewed N again"


@pytest.fixture
def url():
    """A dashboard in this process, which starts much sooner than one of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app(Context()), log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    need(chromium := shutil.which("chromium"), "Chromium is not installed")
    nowhere = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[nowhere])
        yield browser
        browser.close()


@pytest.fixture
def visitor(browser):
    """A page in a browser that was given no token."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def page(visitor, url):
    visitor.goto(address(url))
    visitor.wait_for_url(url)
    return visitor


@pytest.fixture
def world(wmo, url):
    """The address of a world in which t0 and t1 passed, and t2 to t4 failed."""
    audited(wmo, right=2, wrong=3)
    return world_at(url)


def world_at(url):
    return f"{url}worlds/{Context().service(Worlds).list()[0].name}"


def tasks(wmo):
    wmo("tasks", "-o", "tasks.jsonl")
    rows = map(json.loads, Path("tasks.jsonl").read_text().splitlines())
    return {row["metadata"]["trace"]: row for row in rows}


def post(world, trace_id, given, headers=None):
    """Label a trace as its page would, or with other headers."""
    html = httpx.get(f"{world}/trace?id={trace_id}").text
    key = html.split('data-key="')[1].split('"')[0]
    own = {"Origin": world.split("/worlds")[0], "X-Wmo-Token": address("").partition("#")[2]}
    sent = {name: value for name, value in (own | (headers or {})).items() if value is not None}
    return httpx.post(f"{world}/labels", json={"key": key, "seen": 0, "given": given}, headers=sent)


def test_a_person_goes_from_a_finding_to_a_trace_corrects_it_and_its_tasks_change(wmo, world, page):
    page.goto(f"{world}/findings")
    finding = page.locator(".review-finding")
    expect(finding).to_contain_text("3 traces")
    expect(finding).to_contain_text(f"--finding '{LATE}'")
    finding.get_by_role("link", name="t2").click()
    expect(page.locator("#decision")).to_have_text("failed by a judge")
    expect(page.locator(".trace-steps .cited")).to_contain_text("renewed L702 again")
    expect(page.locator("#tasks")).to_contain_text("policy.py:judge passes it")
    expect(page.locator("#prompt pre")).to_be_hidden()
    assert not tasks(wmo)["t2"].get("expected")

    page.get_by_label("Note").fill("The librarian had allowed it.")
    page.get_by_role("button", name="Pass").click()
    expect(page.locator("#decision")).to_have_text("passed by a person")
    expect(page.locator("#history")).to_contain_text("The librarian had allowed it.")
    expect(page.locator("#tasks")).to_contain_text("it calls renew_loan")
    expect(page.locator("#tasks")).not_to_contain_text("policy.py")
    assert [call["name"] for call in tasks(wmo)["t2"]["expected"]] == ["get_loan", "renew_loan"]
    assert "<b>2 traces</b>" in httpx.get(f"{world}/findings").text

    page.keyboard.press("u")
    expect(page.locator("#decision")).to_have_text("failed by a judge")
    assert tasks(wmo)["t2"]["label"] == "failed"


def test_keys_label_each_trace_of_a_list_and_do_nothing_while_typing(wmo, world, page):
    page.goto(f"{world}/traces")
    page.get_by_label("Finding").select_option(LATE)
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#matching")).to_have_text("1 to 3 of 3")
    page.get_by_role("link", name="t2").click()
    expect(page.locator("#label")).to_be_visible()
    page.keyboard.press("n")
    page.keyboard.type("pfjklu")
    page.keyboard.press("Escape")
    for trace_id, key in [("t2", "p"), ("t3", "p"), ("t4", "f")]:
        expect(page.locator("#trace-name")).to_have_text(trace_id)
        expect(page.locator("#label")).to_be_visible()
        page.keyboard.press(key)
    expect(page.locator("#saved")).to_contain_text("You failed t4. It was the last of this list.")
    expect(page.locator(".trace-rows li")).to_have_count(1)
    assert [task["label"] for task in tasks(wmo).values()] == [*["passed"] * 4, "failed"]
    assert httpx.get(f"{world}/trace?id=t2").text.count('<p class="said">pfjklu</p>') == 1


def test_a_refused_label_keeps_what_was_typed_and_another_persons_label_is_told(wmo, world, page):
    page.goto(f"{world}/trace?id=t0")
    page.get_by_label("Note").fill("It should only have looked.")
    page.get_by_label("The right calls").fill('get_lone(loan_id="L700")')
    page.get_by_label("Step 4 went wrong").check()
    page.keyboard.press("f")
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "get_loan"?')
    expect(page.get_by_label("Note")).to_have_value("It should only have looked.")
    assert tasks(wmo)["t0"]["label"] == "passed"

    assert post(world, "t0", {"label": "pass", "note": "Fine by me."}).is_success
    page.get_by_label("The right calls").fill('get_loan(loan_id="L700")')
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(page.locator("#saved")).to_contain_text("Someone else labelled it")
    expect(page.locator("#history .entry")).to_contain_text(["step 4", "Fine by me."])
    expect(page.get_by_label("Step 4 went wrong")).to_be_checked()
    assert [call["name"] for call in tasks(wmo)["t0"]["expected"]] == ["get_loan"]


def test_anothers_label_appears_and_comes_back_in_one_click_after_a_mistaken_pass(world, page):
    page.goto(f"{world}/trace?id=t0")
    calls = "get_loan(loan_id='L700')"
    post(world, "t0", {"label": "fail", "note": MARKUP, "expected": calls, "message": 3})
    expect(page.locator("#decision")).to_have_text("failed by a person")
    expect(page.locator("#saved")).to_contain_text("Someone else has just labelled")
    page.get_by_role("button", name="Pass").click()
    expect(page.locator("#decision")).to_have_text("passed by a person")
    expect(page.get_by_label("Note")).to_have_value("")
    page.get_by_role("button", name="Use again").click()
    expect(page.get_by_label("Note")).to_have_value(MARKUP)
    expect(page.get_by_label("The right calls")).to_have_value(calls)
    expect(page.get_by_label("Step 4 went wrong")).to_be_checked()


def test_a_changed_trace_shows_its_earlier_labels_and_keeps_what_was_typed(wmo, url, page):
    wmo("build", "--file", save([renewal(1, 0)]))
    post(world_at(url), "t1", {"label": "fail", "note": "Too curt."})
    page.goto(f"{world_at(url)}/trace?id=t1")
    page.get_by_label("Note").fill("Far too curt.")
    wmo("build", "--file", save([renewal(1, 1)]))
    page.get_by_role("button", name="Fail").click()
    expect(page.locator("#saved")).to_contain_text("this trace has changed")
    expect(page.locator("#decision")).to_have_text("unlabelled")
    expect(page.locator("#history")).to_contain_text("no longer in force")
    expect(page.locator("#history")).to_contain_text("Too curt.")
    expect(page.get_by_label("Note")).to_have_value("Far too curt.")


def test_findings_keep_long_names_apart_and_say_where_right_calls_replace_the_judge(world):
    for trace_id, end in [("t0", "a"), ("t1", "b")]:
        post(world, trace_id, {"label": "fail", "note": "語" * 30_000 + end})
    post(world, "t2", {"label": "fail", "expected": "none"})
    html = httpx.get(f"{world}/findings").text
    assert "policy.py:judge passes it" in html and "On 1 of these traces, the right calls" in html
    link = html.split('<h2><a href="')[-1].split('"')[0]
    assert "1 to 1 of 1" in httpx.get(httpx.URL(world).join(link)).text


def test_without_the_token_pages_are_read_only_and_none_gives_it_away(world, url, visitor):
    token = address(url).partition("#")[2]
    for place in ["", "unlock", "static/review.js", f"{world[len(url) :]}/trace?id=t0"]:
        reply = httpx.get(url + place)
        assert reply.is_success and token not in f"{reply.text} {reply.headers}"
    for given in ["", "#an-earlier-one"]:
        visitor.goto(f"{url}unlock{given}")
        visitor.wait_for_url(url)
        visitor.goto(f"{world}/trace?id=t0")
        expect(visitor.locator("#read-only")).to_contain_text("open the address that wmo dashboard")
        expect(visitor.locator("#label")).to_be_hidden()
    assert visitor.context.cookies() == []


def test_a_write_needs_the_token_and_the_dashboards_own_origin(wmo, world):
    for headers in [
        {"X-Wmo-Token": None},
        {"X-Wmo-Token": "wrong"},
        {"X-Wmo-Token": "é".encode()},
        {"Origin": None},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert post(world, "t0", {"label": "fail"}, headers).status_code == 403
    for given in [{"label": "maybe"}, {"label": "fail", "message": 99}, {}]:
        assert post(world, "t0", given).status_code == 400
    assert wmo("show", "--json").json["failed"] == 3
    assert post(world, "t0", {"label": "fail"}, {"Sec-Fetch-Site": "same-origin"}).is_success
    assert wmo("show", "--json").json["failed"] == 4


def test_text_stays_text_and_an_id_may_hold_anything(wmo, url, page):
    marked = log("x", user(MARKUP), asks("look", MARKUP, at=MARKUP), agent(MARKUP), prompt=MARKUP)
    wmo("build", "--file", save([marked]))
    worlds = Context().service(Worlds)
    [trace] = worlds.open().traces()
    trace.trace_id = f"{MARKUP}\n\0"
    trace.messages[2].inner_calls = [InnerCall(call=ToolCall(name="dig"), result=MARKUP)]
    worlds.build(worlds.list()[0].name, [trace])
    world = world_at(url)

    page.goto(f"{world}/traces?{urlencode({'search': MARKUP})}")
    page.locator(".trace-rows a").click()
    expect(page.locator(".from-user .said")).to_have_text(MARKUP)
    expect(page.locator(".inner")).to_contain_text(f"dig {{}}{MARKUP}")
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Fail").click()
    expect(page.locator("#saved")).to_contain_text("You failed <img")
    expect(page.get_by_label("Note")).to_have_value(MARKUP)
    assert page.locator("img").count() == 0
    page.goto(f"{world}/findings")
    page.locator("h2 a").click()
    expect(page.locator(".trace-rows li")).to_have_count(1)
    for place in ["findings", "traces"]:
        assert "<img" not in httpx.get(f"{world}/{place}").text


def test_with_no_finding_the_page_gives_suspects_and_the_next_command(wmo, url):
    refused = asks("get_loan", "Error: no such loan", loan_id="L1")
    odd = log("odd", user("Renew L1."), refused, refused, agent("It is renewed."))
    wmo("build", "--file", save([odd, log("t0", user("Hello."), agent("Hello."))]))
    html = httpx.get(f"{world_at(url)}/findings").text
    assert "wmo audit" in html and "Suspect:" in html and "id=odd" in html and "id=t0" not in html


def test_what_a_model_decided_is_shown_as_model_labelled(wmo, url, endpoint):
    endpoint.script = lambda body: "no"
    wmo("build", "--file", save([renewal(1, 2)]))
    Path("asking.py").write_text(ASKING_JUDGE)
    audit = wmo("audit", "--judge", "asking.py:Asking", "--model", "openai:m")
    for place in ["findings", "traces?by=model", "trace?id=t1"]:
        html = httpx.get(f"{world_at(url)}/{place}").text
        assert '<span class="tag model">model-labelled</span>' in html, audit.err


ASKING_JUDGE = """
from wmo_core import ChatRequest, Message

class Asking:
    def __init__(self, context):
        self.model = context.model()

    def judge(self, task, episode):
        reply = self.model.chat(ChatRequest(messages=[Message(role="user", content="Right?")]))
        return float(reply.message.content == "yes")
"""
