"""Fill templates so that foreign text stays text, in HTML and in Markdown."""

import html
import json
import re
from functools import cache, partial
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wmo_core import Bill, RunSummary, printable
from wmo_dashboard import charts

_MARKDOWN = re.compile(r"[\\`*_\[\]|~$]")
_AUTOLINK = re.compile(r"(?i)(@|(?<!&)#|:(?=//|\w+:)|www(?=\.))")


def render(template: str, **values: object) -> str:
    environment = _environment(markdown=template.endswith(".md"))
    return environment.get_template(template).render(values)


@cache
def _environment(*, markdown: bool) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("wmo_dashboard", f) for f in ("templates", "static")]),
        autoescape=not markdown,
        finalize=_as_markdown if markdown else _as_html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        count="{:,}".format,
        fenced=fenced,
        json=partial(json.dumps, ensure_ascii=False),
        label=label,
        money=money,
        number=number,
        share=share,
    )
    environment.globals.update(charts=charts)
    return environment


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign},.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:{sign}.3g}"


def share(part: int, whole: int) -> str:
    """A percentage that is 100 only if nothing is missing."""
    return f"{part * 1000 // whole / 10:g}%" if whole else "-"


def label(run: RunSummary) -> str:
    """The verdict in a word or two."""
    if run.status != "finished":
        return run.status
    if run.improved:
        return "proven"
    if any(record.status == "promising" for record in run.candidates):
        return "not proven"
    return "no gain"


def money(bill: Bill) -> str:
    """An unknown price is never shown as zero."""
    if bill.calls and bill.usd is None:
        return "unpriced"
    priced = f"${bill.usd or 0:,.4f}"
    return f"{priced} + {bill.unpriced_calls:,} unpriced" if bill.unpriced_calls else priced


def fenced(diff: str) -> Markup:
    """A Markdown code block whose fence is longer than any that the text could close it with."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", diff))])
    return Markup(f"{fence}diff\n{printable(diff).rstrip()}\n{fence}")


def _as_html(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _as_markdown(value: Any) -> Any:
    """One line with no markup. A zero-width space keeps a forge from linking or notifying."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    text = html.escape(re.sub(r"\s+", " ", printable(value)), quote=False)
    return _AUTOLINK.sub("\\1\u200b", _MARKDOWN.sub(r"\\\g<0>", text))
