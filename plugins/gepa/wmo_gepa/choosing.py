"""Which part of which file is rewritten next."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath

from wmo_core import Candidate, CandidateError, Evidence, Proposal, covers
from wmo_gepa.parts import PACKAGE_FILES, Part, defined_names, parts_of

_STRUCTURED = ("config.toml", "examples.jsonl")
_SOURCE = re.compile(
    r"\.(pyx?|[cm]?[jt]sx?|vue|rs|go|c|cc|cpp|cu|h|hpp|java|kt|scala|cs|swift|rb|php|lua|jl|r|zig"
    r"|hs|ml|exs?|sh|sql)$",
    re.IGNORECASE,
)
_MOST_FILES = 8
_EXPLORING_TURN = 6  # one turn in so many goes to a file that the evidence does not name


def choose(parent: Candidate, evidence: Evidence, clues: str, turn: int, most: int) -> Part | None:
    """`clues` is what the model is told of the parent's results. A part has `most` characters."""
    if evidence.subject == "repo":
        return _likeliest(parent, evidence, clues, turn, most)
    paths = _in_order(parent, evidence, clues)
    files = list(islice(_in_parts(paths, parent, evidence, most), turn + 1))
    if not files:
        return None
    lap, place = divmod(turn, len(files))
    return files[place][lap % len(files[place])]


def _likeliest(
    parent: Candidate, evidence: Evidence, clues: str, turn: int, most: int
) -> Part | None:
    """A repository's gain is mostly in one or two files, so the turns are not shared evenly."""
    paths = _in_order(parent, evidence, clues)
    # Translations, lock files and data are left out, unless they are what matters most.
    likeliest = evidence.focus[:1]
    source = [path for path in paths if _SOURCE.search(path) or path in likeliest]
    files = list(islice(_in_parts(source, parent, evidence, most), _MOST_FILES))
    files = files or list(islice(_in_parts(paths, parent, evidence, most), _MOST_FILES))
    if not files:
        return None
    named = [parts for parts in files if parts is files[0] or _is_named(parts[0].path, clues)]
    others = [parts for parts in files if parts not in named]
    explorations, step = divmod(turn, _EXPLORING_TURN)
    if not others or not _is_named(files[0][0].path, clues):
        parts, visits = _favouring_the_first(files, turn)
    elif step == _EXPLORING_TURN - 1:
        parts, visits = _favouring_the_first(others, explorations)
    else:
        parts, visits = _favouring_the_first(named, turn - explorations)
    ranked = sorted(parts, key=lambda part: _part_rank(part, clues))
    return ranked[_place(visits, len(ranked))]


def _favouring_the_first(files: Sequence[list[Part]], turn: int) -> tuple[list[Part], int]:
    """This turn's file, and how many turns it has had before."""
    places = [_place(one, len(files)) for one in range(turn + 1)]
    return files[places[-1]], places[:-1].count(places[-1])


def _place(turn: int, count: int) -> int:
    """0, 1, 0, 2, 0, 1, 0, 3 and so on: each place gets half the turns of the one before it."""
    number, place = turn + 1, 0
    while number % 2 == 0:
        number, place = number // 2, place + 1
    return place % count


def _in_order(parent: Candidate, evidence: Evidence, clues: str) -> list[str]:
    """The system prompt, the search's focus, the files that the clues name, hidden ones last."""
    focus = {path: place for place, path in enumerate(evidence.focus)}

    def rank(path: str) -> tuple[bool, int, bool, bool, str]:
        name = PurePosixPath(path).name
        is_hidden = name.startswith(".")
        return path != "SYSTEM.md", focus.get(path, len(focus)), name not in clues, is_hidden, path

    paths = [path for path in parent.files if covers(evidence.targets or ["."], path)]
    paths = [path for path in paths if path not in evidence.withheld]
    if evidence.subject == "harness":
        paths = [path for path in paths if path not in _STRUCTURED]
    return sorted(paths, key=rank)


def _in_parts(
    paths: Sequence[str], parent: Candidate, evidence: Evidence, most: int
) -> Iterator[list[Part]]:
    """The parts of each file that can be rewritten. Files are read only as far as is needed."""
    for path in paths:
        text = parent.files[path]
        may_be_empty = path == "SYSTEM.md" or len(paths) == 1
        parts = parts_of(path, text, most) if text.strip() or may_be_empty else []
        if parts and _may_change(path, text, evidence):
            yield parts


def _is_named(path: str, clues: str) -> bool:
    """A profile may give a file's name alone. Some names are in every folder, and say nothing."""
    file = PurePosixPath(path)
    name = path if file.stem in PACKAGE_FILES else file.name
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", clues))


def _part_rank(part: Part, clues: str) -> tuple[int, int]:
    """A sort key: how early a profile or a traceback has a line of it, then how often it is named.

    Line 1 stands for a whole module, and says nothing of a part.
    """
    first = part.before.count("\n") + 1
    lines = range(max(2, first), first + part.text.count("\n") + 1)
    name = re.escape(PurePosixPath(part.path).name)
    places = re.finditer(rf'(?<!\w){name}(?::|", line )(\d{{1,9}})', clues)
    earliest = next((place.start() for place in places if int(place[1]) in lines), len(clues))
    defined = defined_names(part.text)
    return earliest, -sum(word in defined for word in re.findall(r"\w+", clues))


def _may_change(path: str, text: str, evidence: Evidence) -> bool:
    """A protected file may lie among the targets, and only the search knows which."""
    try:
        evidence.check(Proposal("", {path: text + "\n"}))
    except CandidateError:
        return False
    return True
