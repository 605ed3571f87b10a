"""The pages in real Chromium, and the two reports. The agent's model is a script."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from endpoint import Raw
from fixtures import need
from orders import HELP, OPTIMIZE, agent, record_traces

MARKUP = '<img src=x onerror="document.title=1">|[a](//b)*c*`@d'
RUN = (*OPTIMIZE, "--tasks", "tasks.jsonl", "--max-candidates", "1", "--proposer")
OFF_SCREEN = """[...document.querySelectorAll("table:not(.grid) td, .card, svg text")]
    .filter((one) => one.getBoundingClientRect().right > innerWidth).map((one) => one.outerHTML)"""
MARKED_EDIT = HELP + "; cat $MARKUP_FILE >> SYSTEM.md; tail -1 $MARKUP_FILE"


@pytest.fixture
def shop(wmo, endpoint, monkeypatch):
    """A world, and tasks with markup in every id."""
    endpoint.script = lambda body: said if isinstance(said := agent(body), list) else MARKUP
    record_traces(16)
    wmo("build", "--file", "traces.jsonl", "--name", "shop")
    wmo("tasks", "-o", "tasks.jsonl")
    tasks = [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    marked = [task | {"task_id": f"{MARKUP}{n}"} for n, task in enumerate(tasks)]
    Path("tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in marked))
    Path("markup").write_text(f"```\n</pre>\x1b[31m\n{MARKUP}\n")
    monkeypatch.setenv("MARKUP_FILE", str(Path("markup").resolve()))


def start(*words):
    line = [sys.executable, "-m", "wmo_core", *words]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


@pytest.fixture
def url():
    with start("dashboard", "--port", "0", "--json") as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 130


@pytest.fixture(scope="module")
def browser():
    need(chromium := shutil.which("chromium"), "Chromium is not installed")
    nowhere = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[nowhere])
        expect.set_options(timeout=60_000)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda note: note.type == "error" and problems.append(note.text))
    yield page
    page.close()
    assert problems == []


def test_a_reader_goes_from_a_run_to_a_candidate_to_its_episode(wmo, shop, url, page):
    run = wmo(*RUN, MARKED_EDIT).json
    page.goto(url)
    page.get_by_role("link", name=run["run"]).click()
    expect(page.locator(".verdict")).to_contain_text("Proven:")
    expect(page.locator(".diff .added").first).to_have_text("+Always look the order up.")
    assert page.locator("svg .mark").count() == 3
    assert page.locator(".grid .won").count() == 8 + 3

    page.locator("#candidates").get_by_role("link", name=run["champion"]["id"]).focus()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("champion")
    page.get_by_role("row", name=MARKUP).first.get_by_role("link").click()

    expect(page.locator("h1")).to_contain_text(MARKUP)
    baseline, champion = page.locator("section").all()
    expect(baseline).to_contain_text("Score 0")
    expect(baseline).to_contain_text(MARKUP)
    expect(champion.locator(".turn", has_text="get_order").locator(".tag")).to_have_text("recorded")
    assert page.locator("img").count() == 0

    page.goto(f"{url}runs/latest/receipts")
    expect(page.get_by_role("row", name="agent")).to_contain_text(str(run["bill"]["calls"]))
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light

    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("", "worlds/shop", "runs/latest/receipts", "runs/latest"):
        page.goto(url + path)
        assert page.evaluate(OFF_SCREEN) == []
    labels = [label.bounding_box() for label in page.locator("svg text:visible").all()]
    assert len(labels) > 8 and min(box["height"] for box in labels) >= 12

    wmo("runs", "report", "latest", "-o", "report.html")
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto(Path("report.html").resolve().as_uri())
    for text in (*run["result"].split(". ", 1), "+Always look", MARKUP, "gpt-4o-mini"):
        expect(page.locator("main")).to_contain_text(text)
    assert (len(loaded), page.locator("img, script, a").count()) == (1, 0)


def test_a_live_run_appears_and_ends_without_a_reload(shop, endpoint, url, page):
    page.goto(url)
    expect(page.locator("main")).to_contain_text("There are no runs")
    go_on = threading.Event()
    endpoint.script = lambda body: go_on.wait(120) and agent(body)
    with start(*RUN, HELP):
        try:
            page.get_by_role("row", name="running").get_by_role("link").click(timeout=60_000)
            expect(page.locator("h1")).to_contain_text("running")
            page.evaluate("window.unreloaded = true")
            page.locator("#candidates a").first.focus()
        finally:
            go_on.set()
        expect(page.locator("h1")).to_contain_text("proven")
    assert page.evaluate("window.unreloaded && !!document.activeElement.closest('#candidates')")


def test_updates_wait_for_the_reader_and_say_so(url, page):
    page.clock.install()
    page.goto(url)
    paused, main = page.locator("#paused"), page.locator("main")
    main.evaluate("main => main.insertAdjacentHTML('beforeend', '<input><i>stale</i>')")

    def poll():
        with page.expect_response(url):
            page.clock.fast_forward(60_000)

    page.locator("h1").select_text()
    poll()
    expect(paused).to_have_text("Updates are paused while text is selected.")
    page.locator("input").fill("unsaved")
    page.locator("input").blur()
    poll()
    expect(paused).to_have_text("Updates are paused while a field is being edited.")
    expect(main).to_contain_text("stale")

    page.evaluate("document.querySelector('input').value = ''; getSelection().empty()")
    poll()
    expect(paused).to_be_hidden()
    expect(main).not_to_contain_text("stale")


def test_the_server_is_local_and_serves_only_its_own_files(url):
    assert url.startswith("http://127.0.0.1:")
    assert "wmo build" in httpx.get(url).text
    assert httpx.get(url, headers={"Host": "shop.example"}).status_code == 400
    assert httpx.post(url).status_code == 405
    assert httpx.get(f"{url}static/style.css").status_code == 200
    for path in ("static/..%2Fserver.py", "static/page.html", "runs/absent", "worlds/.."):
        assert httpx.get(url + path.replace("..", "%2E%2E")).status_code == 404
    assert not Path(".wmo").exists()


def test_failed_empty_and_repository_runs_and_a_world_all_display(wmo, shop, endpoint, url):
    wmo("eval")
    wmo(*RUN, "command:true")
    endpoint.script = lambda body: Raw(401, {"error": {"message": "wrong key"}})
    wmo(*RUN, HELP)
    Path("n").write_text("5")
    commit = "git -c user.name=n -c user.email=n@localhost commit -qm n"
    subprocess.run(f"git init -q && git add n && {commit}", shell=True, check=True)
    benchmark = """echo "{\\"score\\": $(cat n), \\"tasks\\": {\\"only\\": $(cat n)}}" """
    repo = ("optimize", "repo", "--target", "n", "--benchmark", benchmark, "--metric", "min")
    wmo(*repo, "--proposer", "command:echo 3 > n", "--max-candidates", 1, "--deterministic")

    runs = wmo("runs", "list", "--json").json
    for run, says in zip(runs, ("Tasks: 1 won", "wrong key", "empty change"), strict=True):
        for report in ("r.html", "r.md"):
            assert wmo("runs", "report", run["run"], "-o", report).status == 0
        assert says in Path("r.html").read_text()
        paths = ["", "/receipts", "/problems", "/episodes?stage=tasks&task=only", "?grid=x"]
        for path in paths + [f"/candidates/{record['id']}" for record in run["candidates"]]:
            assert httpx.get(f"{url}runs/{run['run']}{path}").status_code == 200
    assert "get_order" in httpx.get(f"{url}worlds/shop").text


def test_foreign_text_stays_text_in_markdown(wmo, shop):
    run = wmo(*RUN, MARKED_EDIT).json
    assert wmo("runs", "report", "latest", "-o", "pr.MD", "--json").json["run"] == run["run"]
    text = Path("pr.MD").read_text()
    tokens = MarkdownIt().enable("table").parse(text)
    inline = [child for token in tokens for child in token.children or []]

    assert {child.type for child in inline} <= {
        "text",
        "strong_open",
        "strong_close",
        "code_inline",
    }
    assert all(one.content.startswith("wmo ") for one in inline if one.type == "code_inline")
    assert sum(MARKUP in child.content.replace("\u200b", "") for child in inline) == 1 + 11 + 2
    [fence] = [token for token in tokens if token.type == "fence"]
    assert MARKUP in fence.content and "\x1b" not in text
    assert ".html or .md" in wmo("runs", "report", "latest", "-o", "report.pdf").err
