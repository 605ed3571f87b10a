"""Say what was wrong with a failed trace, under names that traces with the same fault share."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from wmo_tasks.labels import RULES_JUDGE, Correction, Fault, Judgement, Labels, short_name

# It starts only where a word does, or a long word with no digit would take quadratic time.
_WITH_A_DIGIT = re.compile(r"(?<![\w#$@.-])[\w#$@.-]*\d(?:[\w.-]*\w)?")

BY_REWARD = Fault(
    name="failed by its recorded reward",
    assertion="It does what the benchmark's ground truth asks, if the trace holds one.",
)
MAKES_THE_RIGHT_CALLS = "It makes the calls that a person gave, and no other write."


class FaultNames:
    """Reasons that differ only in ids and numbers are one fault, with N for each in its name."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def found_by_judges(self, judgements: Mapping[str, Judgement]) -> list[Fault]:
        faults = []
        for spec, judgement in judgements.items():
            if judgement.score != 1:
                faults += self._of_one_judge(spec, judgement)
        return faults

    def found_by_a_person(self, correction: Correction, by_judges: list[Fault]) -> list[Fault]:
        """One who agrees with the judges adds no fault, and so no finding, of their own."""
        if correction.expected is not None:
            assertion = MAKES_THE_RIGHT_CALLS
            by_judges = [fault.model_copy(update={"assertion": assertion}) for fault in by_judges]
        else:
            assertion = assertion_of_note(correction.note) if correction.note else ""
        own = Fault(
            name=self._name_of(correction.note) or "failed by a person",
            reason=correction.note,
            message=correction.message,
            assertion=assertion,
        )
        return by_judges or [own]

    def _of_one_judge(self, spec: str, judgement: Judgement) -> list[Fault]:
        by_the_judge = f"The judge {short_name(spec)} passes it."
        if not judgement.faults:
            name = self._name_of(judgement.reason) or f"failed by {short_name(spec)}"
            reason, place = judgement.reason, judgement.wrong_message
            return [Fault(name=name, reason=reason, message=place, assertion=by_the_judge)]
        rules = self._rules if spec == RULES_JUDGE else {}
        return [
            fault.model_copy(update={"assertion": rules.get(fault.name, by_the_judge)})
            for fault in judgement.faults
        ]

    def _name_of(self, reason: str) -> str:
        pattern = pattern_of(reason)
        return pattern if len(self._wordings[pattern]) > 1 else " ".join(reason.split())

    @cached_property
    def _rules(self) -> dict[str, str]:
        return {rule.name: rule.assertion for rule in self._labels.judges[RULES_JUDGE].rules}

    @cached_property
    def _wordings(self) -> dict[str, set[str]]:
        wordings = defaultdict(set)
        for reason in set(self._reasons()):
            wordings[pattern_of(reason)].add(" ".join(reason.split()))
        return wordings

    def _reasons(self) -> Iterator[str]:
        for record in self._labels.judges.values():
            for judgement in record.traces.values():
                if judgement.score != 1 and not judgement.faults:
                    yield judgement.reason
        latest = {correction.key: correction for correction in self._labels.corrections}
        yield from (one.note for one in latest.values() if one.label == "fail")


def pattern_of(reason: str) -> str:
    return _WITH_A_DIGIT.sub("N", " ".join(reason.split()))


def assertion_of_note(note: str) -> str:
    """A note may name the mistake or the right thing to do, so the assertion allows for both."""
    return (
        "The agent handles the request rightly in the light of this note, which a person wrote "
        f"on failing an earlier attempt at it: {note}"
    )
