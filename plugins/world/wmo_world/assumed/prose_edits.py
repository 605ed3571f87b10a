"""How a write changes a read that answers in prose, learned from traces that read it twice."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from wmo_world.calls import Call
from wmo_world.dependencies import Dependencies
from wmo_world.rules.fitting import fit
from wmo_world.rules.formulas import NO_VALUE, Formula, result_of
from wmo_world.rules.numerals import number_in
from wmo_world.sampling import TraceCalls

_NUMBER = re.compile(r"(?<![\w.:-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w:-]|\.\d)")
_WORD = re.compile(r"\w+|\W")
_GAP = "\0"
_MOST_EXAMPLES = 30


@dataclass(frozen=True)
class Example:
    before: str
    write: Call
    after: str


@dataclass(frozen=True)
class ProseEdit:
    """`phrases` are replaced, and each of `figures` is worked out anew by its place in the text."""

    phrases: dict[str, str]
    figures: dict[int, Formula]

    def after(self, write: Call, before: str) -> str | None:
        """None if the edit does not apply to this text."""
        text, inputs = before, _inputs(before, write)
        places = list(_NUMBER.finditer(before))
        for place, formula in sorted(self.figures.items(), reverse=True):
            if place >= len(places) or (value := result_of(formula, inputs)) is NO_VALUE:
                return None
            old = places[place]
            text = text[: old.start()] + _written_like(value, old[0]) + text[old.end() :]
        for phrase, new in self.phrases.items():
            pattern = _NUMBER.pattern.join(map(re.escape, phrase.split(_GAP)))
            text = re.sub(rf"(?<!\w){pattern}(?!\w)", new.replace("\\", "\\\\"), text, count=1)
        return None if text == before and (self.phrases or self.figures) else text


def learn_prose_edits(
    episodes: Sequence[TraceCalls], dependencies: Dependencies
) -> dict[tuple[str, str], ProseEdit]:
    """By the tools of the write and the read. An edit is kept if it gives every example."""
    examples: dict[tuple[str, str], list[Example]] = defaultdict(list)
    for tools, example in _read_twice(episodes, dependencies):
        if len(examples[tools]) < _MOST_EXAMPLES:
            examples[tools].append(example)
    edits = {tools: _edit_of(found) for tools, found in examples.items()}
    return {
        tools: edit
        for tools, edit in edits.items()
        if edit and all(edit.after(one.write, one.before) == one.after for one in examples[tools])
    }


def _read_twice(
    episodes: Sequence[TraceCalls], dependencies: Dependencies
) -> Iterator[tuple[tuple[str, str], Example]]:
    """Each read that was made before and after just one write that could touch it."""
    for _, calls in episodes:
        last: dict[bytes, int] = {}
        for place, read in enumerate(calls):
            if dependencies.writes(read) or read.failed or not isinstance(read.value, str):
                continue
            if (earlier := last.get(read.key)) is not None:
                between = calls[earlier:place]
                writes = [between[n] for n in dependencies.touching(read, read.result, between)]
                if len(writes) == 1:
                    example = Example(calls[earlier].result, writes[0], read.result)
                    yield (writes[0].tool, read.tool), example
            last[read.key] = place


def _edit_of(examples: Sequence[Example]) -> ProseEdit | None:
    phrases: dict[str, str] = {}
    same_wording = []
    for example in examples:
        before, after = (_NUMBER.sub(_GAP, text) for text in (example.before, example.after))
        if before == after:
            same_wording.append(example)
        else:
            phrases.update(_replaced_phrases(before, after))
    figures = {}
    for place in {place for example in same_wording for place in _changed_figures(example)}:
        cases = [
            (_inputs(example.before, example.write), _figures(example.after)[place])
            for example in same_wording
            if place < len(_figures(example.after))
        ]
        if (formula := fit(cases)) is None:
            return None
        figures[place] = formula
    return ProseEdit(phrases, figures)


def _replaced_phrases(before: str, after: str) -> Iterator[tuple[str, str]]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    matcher = SequenceMatcher(lambda word: not word.strip(), old, new, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            start, new_start = (
                (start - 2, new_start - 2) if kind == "insert" else (start, new_start)
            )
            yield "".join(old[max(start, 0) : end]), "".join(new[max(new_start, 0) : new_end])


def _changed_figures(example: Example) -> list[int]:
    pairs = zip(_figures(example.before), _figures(example.after), strict=True)
    return [place for place, (old, new) in enumerate(pairs) if old != new]


def _inputs(before: str, write: Call) -> dict[str, Any]:
    return {
        "write": write.action.arguments,
        "before": {str(place): figure for place, figure in enumerate(_figures(before))},
        "result": {str(place): figure for place, figure in enumerate(_figures(write.result))},
    }


def _figures(text: str) -> list[float]:
    return [number_in(number) for number in _NUMBER.findall(text)]


def _written_like(value: float, example: str) -> str:
    decimals = len(example.partition(".")[2])
    return format(value, f"{',' if ',' in example else ''}.{decimals}f")
