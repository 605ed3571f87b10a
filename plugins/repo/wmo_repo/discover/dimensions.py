"""Match what a survey found against the catalog of things worth measuring."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from wmo_repo.discover.checks import Check, Checks
from wmo_repo.discover.npm import Npm
from wmo_repo.discover.survey import Quote, Survey

Work = Literal["None", "Minor", "Substantial"]
_MOST_QUOTES = 2
_MOST_OWN_SCORES = 3
_APPLICATIONS = {"LLM agent", "web service", "front end"}


class _Kind(BaseModel):
    """A kind of project, with patterns for what such a one says about itself and for its code."""

    about: str = ""
    code: str = ""


class _CatalogEntry(BaseModel):
    """A dimension that is usual for some kinds of project. catalog.toml explains the fields."""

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
    dimensions: list[_CatalogEntry]


class Dimension(BaseModel):
    """Something that could be measured in this project.

    `why` and `covered_by` cite files. `work` is what it takes to get a score that wmo reads.
    Where that is none, `command` is the `wmo check` that gets it, if one can be told.
    """

    name: str
    measures: str
    why: list[str]
    covered_by: list[str]
    work: Work
    next_step: str
    command: str | None = None
    signal: str
    slack: str
    cost: str


class _Weighed(NamedTuple):
    """A dimension, and how strongly the project's files speak for it."""

    dimension: Dimension
    weight: int


class _Effort(NamedTuple):
    work: Work
    next_step: str
    command: str | None = None


def project_kinds(survey: Survey) -> dict[str, str]:
    """Each kind of project that this one seems to be, with the line that shows it."""
    kinds = {}
    for name, kind in _catalog().kinds.items():
        quotes = _saying(kind.about, survey.description)
        if not quotes:
            quotes = list(islice(survey.grep(kind.code, [*survey.manifests, *survey.source]), 1))
        if quotes:
            kinds[name] = str(quotes[0])
    if survey.source and _APPLICATIONS.isdisjoint(kinds):
        kinds["library"] = str(survey.description[0]) if survey.description else survey.source[0]
    return kinds


def propose(survey: Survey, kinds: dict[str, str]) -> list[Dimension]:
    """Scores that the project reports already, then the catalog's dimensions, the best first."""
    weighed = []
    for entry in _catalog().dimensions:
        if found := _weigh(entry, survey, kinds):
            weighed.append(found)
    weighed.sort(key=lambda found: -found.weight)
    dimensions = [found.dimension for found in weighed]

    cited = set()
    for dimension in dimensions:
        if dimension.work == "None":
            cited.update(dimension.covered_by)
    uncited = [path for path in survey.scoring if path not in cited]
    own_scores = [_own_score(path, survey) for path in uncited[:_MOST_OWN_SCORES]]
    return [*own_scores, *dimensions]


@cache
def _catalog() -> _Catalog:
    text = Path(__file__).with_name("catalog.toml").read_text(encoding="utf-8")
    return _Catalog.model_validate(tomllib.loads(text))


def _saying(pattern: str, quotes: Iterable[Quote]) -> list[Quote]:
    """The quotes that match. An empty pattern matches none."""
    if not pattern:
        return []
    return [quote for quote in quotes if re.search(pattern, quote.text, re.IGNORECASE)]


def _weigh(entry: _CatalogEntry, survey: Survey, kinds: dict[str, str]) -> _Weighed | None:
    """The entry as a dimension of this project, or None if it does not apply.

    One that is usual for a library may apply to any project whose files speak for it.
    """
    kind = next((kind for kind in entry.kinds if kind in kinds), None)
    if not kind and "library" not in entry.kinds:
        return None
    goals = _saying(entry.words, [*survey.description, *survey.readme[3:]])[:_MOST_QUOTES]
    notes = _saying(entry.words, survey.notes)[:_MOST_QUOTES]
    covered_by = _coverage(entry, survey)
    timed = None
    if entry.name == "Speed":
        timed = Checks(survey).of_speed([path for path in covered_by if path in survey.benchmarks])
    if timed:
        covered_by = list(dict.fromkeys([*timed.places, *covered_by]))
    if not (kind or goals or notes or covered_by):
        return None
    sites = list(islice(survey.grep(entry.sites, survey.source), _MOST_QUOTES))

    why = [f"Stated at {quote}" for quote in goals]
    why += [f"Noted at {quote}" for quote in notes]
    why += [f"Depends on {quote}" for quote in sites]
    if not why and kind:
        why = [f"Usual for this kind of project ({kind}), going by {kinds[kind]}"]
    elif not why:
        why = [f"The project measures it in {covered_by[0]}"]

    effort = _effort(entry, covered_by, timed, survey)
    weight = 3 * len(goals) + 2 * len(notes) + len(sites)
    if covered_by:
        weight += 3
    if kind:
        weight *= 2
    if effort.work == "None":
        weight += 100  # what is ready to run comes first
    dimension = Dimension(
        **entry.model_dump(include={"name", "measures", "signal", "slack", "cost"}),
        why=why,
        covered_by=covered_by,
        work=effort.work,
        next_step=effort.next_step,
        command=effort.command,
    )
    return _Weighed(dimension, weight)


def _coverage(entry: _CatalogEntry, survey: Survey) -> list[str]:
    """The benchmarks, commands and tests that measure this already."""
    found = [quote.path for quote in survey.grep(entry.probes, survey.benchmarks)]
    for quote in _saying(entry.probes, survey.benchmark_commands):
        found.append(f"{quote.path}:{quote.line}")
    if entry.tests:
        test_name = rf"\b(def test|func Test|fn |(it|test)\(.)[\w ]*({entry.tests})"
        found += [quote.path for quote in survey.grep(test_name, survey.tests)]
    return found


def _effort(
    entry: _CatalogEntry, covered_by: list[str], timed: Check | None, survey: Survey
) -> _Effort:
    if scoring := [path for path in covered_by if path in survey.scoring]:
        return _of_a_score(scoring[0], survey)
    if timed:
        return _Effort("None", f"wmo can read {timed.places[0]} as it is. {timed}", timed.command)
    if covered_by:
        return _Effort(
            "Minor",
            f"Pick a number out of what {covered_by[0]} prints with --score regex:PATTERN, "
            "or report one: see wmo instrument.",
        )
    if entry.needs == "nothing":
        return _Effort("Minor", "A short script will do, and it needs no data.")
    if examples := survey.examples_of(entry.needs):
        return _Effort("Minor", f"Write a short script, and look for its inputs in {examples[0]}.")
    if entry.needs == "tests" and (tests := Npm(survey).command("test")):
        return _Effort(
            "Minor", f"Write a short script with made-up inputs, and gate it with {tests}."
        )
    if entry.needs == "tests":
        step = "Write a short script with made-up inputs, and a gate: no tests turned up."
        return _Effort("Minor", step)
    step = f"No {entry.needs} turned up, so inputs and answers must be made first."
    return _Effort("Substantial", step)


def _of_a_score(path: str, survey: Survey) -> _Effort:
    if check := Checks(survey).of_a_score(path):
        return _Effort("None", f"{path} reports a score already. {check}", check.command)
    return _Effort(
        "None", f"{path} reports a score already. Give wmo check the command that runs it."
    )


def _own_score(path: str, survey: Survey) -> Dimension:
    effort = _of_a_score(path, survey)
    return Dimension(
        name=f"The score of {path}",
        measures=f"whatever {path} reports",
        why=[f"Reported at {quote}" for quote in survey.instrumentation if quote.path == path],
        covered_by=[path],
        work="None",
        next_step=effort.next_step,
        command=effort.command,
        signal="The project chose it; wmo check measures its noise.",
        slack="Unknown until its failing or slowest tasks are read.",
        cost="wmo check times a run.",
    )
