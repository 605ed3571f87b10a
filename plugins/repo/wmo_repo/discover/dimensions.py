"""Match what a survey found against the catalog of things worth measuring."""

import re
import tomllib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from wmo_repo.discover.survey import Quote, Survey

Work = Literal["None", "Minor", "Substantial"]
_MOST_QUOTES = 2


class _Kind(BaseModel):
    about: str = ""
    code: str = ""


class _Usual(BaseModel):
    name: str
    kinds: list[str]
    measures: str
    words: str
    probes: str = ""
    tests: str = ""
    sites: str = ""
    needs: Literal["nothing", "tests", "fixtures", "labelled data"]
    signal: str
    slack: str
    cost: str


class _Catalog(BaseModel):
    kinds: dict[str, _Kind]
    dimensions: list[_Usual]


class Dimension(BaseModel):
    """`why` and `covered_by` cite files. `work` is what it takes to get a score that wmo reads."""

    name: str
    measures: str
    why: list[str]
    covered_by: list[str]
    work: Work
    next_step: str
    signal: str
    slack: str
    cost: str


def propose(survey: Survey) -> tuple[dict[str, str], list[Dimension]]:
    """The project's kinds, each with its evidence, and its dimensions, the best supported first."""
    text = Path(__file__).with_name("catalog.toml").read_text(encoding="utf-8")
    catalog = _Catalog.model_validate(tomllib.loads(text))
    kinds = {name: str(q) for name, kind in catalog.kinds.items() for q in _shows(kind, survey)[:1]}
    if survey.source and not kinds.keys() & {"LLM agent", "web service", "front end"}:
        kinds["library"] = str(next(iter(survey.description), survey.source[0]))
    weighed = [found for usual in catalog.dimensions if (found := _weigh(usual, survey, kinds))]
    dimensions = [dimension for _, dimension in sorted(weighed, key=lambda found: -found[0])]
    covering = {path for d in dimensions if d.work == "None" for path in d.covered_by}
    ready = [_own_score(path, survey) for path in survey.scoring if path not in covering]
    return kinds, [*ready[:3], *dimensions]


def _shows(kind: _Kind, survey: Survey) -> list[Quote]:
    said = _saying(kind.about, survey.description)
    return said or list(islice(survey.grep(kind.code, [*survey.manifests, *survey.source]), 1))


def _saying(words: str, quotes: Iterable[Quote]) -> list[Quote]:
    return [quote for quote in quotes if words and re.search(words, quote.text, re.IGNORECASE)]


def _weigh(usual: _Usual, survey: Survey, kinds: dict[str, str]) -> tuple[int, Dimension] | None:
    kind = next((kind for kind in usual.kinds if kind in kinds), None)
    if not kind and "library" not in usual.kinds:
        return None
    goals = _saying(usual.words, [*survey.description, *survey.readme[3:]])[:_MOST_QUOTES]
    notes = _saying(usual.words, survey.notes)[:_MOST_QUOTES]
    covered_by = _coverage(usual, survey)
    if not (kind or goals or notes or covered_by):
        return None
    sites = list(islice(survey.grep(usual.sites, survey.source), _MOST_QUOTES))
    why = [f"Stated at {quote}" for quote in goals] + [f"Noted at {quote}" for quote in notes]
    why += [f"Depends on {quote}" for quote in sites]
    if kind and not why:
        why.append(f"Usual for this kind of project ({kind}), going by {kinds[kind]}")
    work, next_step = _work(usual, covered_by, survey)
    weight = 3 * len(goals) + 2 * len(notes) + len(sites) + 3 * bool(covered_by)
    return weight * (2 if kind else 1) + 100 * (work == "None"), Dimension(
        **usual.model_dump(include={"name", "measures", "signal", "slack", "cost"}),
        why=why or [f"The project measures it in {covered_by[0]}"],
        covered_by=covered_by,
        work=work,
        next_step=next_step,
    )


def _coverage(usual: _Usual, survey: Survey) -> list[str]:
    named = usual.tests and rf"\b(def test|func Test|fn |(it|test)\(.)[\w ]*({usual.tests})"
    return [
        *(quote.path for quote in survey.grep(usual.probes, survey.benchmarks)),
        *(f"{q.path}:{q.line}" for q in _saying(usual.probes, survey.benchmark_commands)),
        *(quote.path for quote in survey.grep(named, survey.tests)),
    ]


def _work(usual: _Usual, covered_by: list[str], survey: Survey) -> tuple[Work, str]:
    if scoring := [path for path in covered_by if path in survey.scoring]:
        return "None", f"{scoring[0]} reports a score already: try it with wmo check."
    if covered_by:
        return "Minor", f"Report a score from {covered_by[0]}: see wmo instrument."
    if usual.needs == "nothing":
        return "Minor", "A short script will do, and it needs no data."
    if have := survey.examples_of(usual.needs):
        return "Minor", f"Write a short script, and look for its inputs in {have[0]}."
    if usual.needs == "tests":
        return "Minor", "Write a short script with made-up inputs, and a gate: no tests turned up."
    return "Substantial", f"No {usual.needs} turned up, so inputs and answers must be made first."


def _own_score(path: str, survey: Survey) -> Dimension:
    return Dimension(
        name=f"The score of {path}",
        measures=f"whatever {path} reports",
        why=[f"Reported at {quote}" for quote in survey.instrumentation if quote.path == path],
        covered_by=[path],
        work="None",
        next_step="Try it with wmo check.",
        signal="The project chose it; wmo check measures its noise.",
        slack="Unknown until its failing or slowest tasks are read.",
        cost="wmo check times a run.",
    )
