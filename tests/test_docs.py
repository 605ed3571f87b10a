"""The manual is true: its links lead somewhere, its commands exist, and its main guide runs."""

import gzip
import re
import shlex
from pathlib import Path

import pytest

from fixtures import REPOSITORY
from production import CHECK_DATES, SupportAgent
from wmo_core import Command, Context, Report, Worlds, main

PAGES = sorted(
    [
        *REPOSITORY.glob("*.md"),
        *REPOSITORY.glob("docs/**/*.md"),
        *REPOSITORY.glob("plugins/*.md"),
        *REPOSITORY.glob("plugins/*/*.md"),
    ]
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(REPOSITORY)))


def commands(page):
    """The words of each `wmo` line in the page's shell blocks."""
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        for line in block.replace("\\\n", "").splitlines():
            lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            if found := re.match(r"(\w+=\S+ )*wmo ", line):
                words = list(lexer)[len(found[0].split()) :]
                ends = [n for n, word in enumerate(words) if word in ("|", ">", "&", "&&", "<")]
                yield words[: min(ends, default=None)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_command_in_the_manual_parses(monkeypatch, capfd):
    create = Context.create

    def idle(context, protocol, spec, **flags):
        component = create(context, protocol, spec, **flags)
        if protocol is Command:
            component.run = lambda args: Report(None)
        return component

    monkeypatch.setattr(Context, "create", idle)
    lines = [words for page in PAGES for words in commands(page) if "--help" not in words]
    assert len(lines) > 50
    assert [words for words in lines if main(words) != 0] == [], capfd.readouterr().err


def test_the_guide_to_improving_an_agent_runs_as_written(wmo, endpoint, shared):
    guide = REPOSITORY / "docs/improve-an-agent.md"
    [policy] = re.findall(r"^```python\n(.*?)^```", guide.read_text(), re.DOTALL | re.MULTILINE)
    assert policy == (REPOSITORY / "docs/examples/policy.py").read_text()
    assert len(policy.splitlines()) <= 20
    Path("policy.py").write_text(policy)
    traces = shared / "production/pydantic-ai.otlp.jsonl.gz"
    Path("traces.jsonl").write_bytes(gzip.decompress(traces.read_bytes()))

    build, *rest = commands(guide)
    printed = wmo(*build).out
    agent, template = SupportAgent(), Context().service(Worlds).open().info.recorded_agent.template
    mended = f"```\n{template}\n{CHECK_DATES}\n```"
    endpoint.script = lambda body: agent(body) if body.get("tools") else mended
    for words in rest:
        ran = wmo(*words)
        assert ran.status == 0, ran.err
        printed += ran.err + ran.out
    for block in re.findall(r"^```text\n(.*?)^```", guide.read_text(), re.DOTALL | re.MULTILINE):
        assert [line for line in block.splitlines() if line.strip("…") not in printed] == []
    assert wmo("runs", "show", "latest", "--json").json["improved"]
    assert "Proven" in Path("report.html").read_text()
