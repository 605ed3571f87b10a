"""One condition on which a tool refuses, and whether it holds for a new call."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wmo_world.assumed.analogy import RecordedValue
from wmo_world.assumed.cases import Case
from wmo_world.assumed.facts import Feature, WriteFacts
from wmo_world.rules.facts import SIGN


@dataclass(frozen=True)
class RefusalCondition:
    """A feature on which the tool refuses, wherever its value is unlike the `accepted` ones.

    The feature is a state, such as a status, or else a number with a limit. `refusals` are the
    recorded ones that show it, each with the feature's value. The condition is `partial` if other
    refusals in the same words had an accepted value.
    """

    feature: Feature
    accepted: Counter[Any]
    refusals: Sequence[RecordedValue]
    partial: bool

    def matching_refusals(self, facts: WriteFacts) -> list[Case]:
        """The recorded refusals with this very value, or on the same side of the limit."""
        value = facts.value(self.feature)
        if not is_unlike(self.accepted, value, self.feature):
            return []
        if not self.feature.is_numeric:
            return [refusal.case for refusal in self.refusals if refusal.value == value]
        if self.partial:  # such a limit only stands in for a cause that was not found
            return []
        return self._refusals_past_the_limit(value)

    def implied_refusals(self, facts: WriteFacts) -> list[Case]:
        """Where only one state was ever accepted, a new one is refused as the others were."""
        if self.feature.is_numeric or len(self.accepted) != 1:
            return []
        if not is_unlike(self.accepted, facts.value(self.feature), self.feature):
            return []
        return [refusal.case for refusal in self.refusals]

    def is_ruled_out(self, facts: WriteFacts) -> bool:
        """Whether it is known not to hold. An unseen record, or a new state, leaves that open."""
        value = facts.value(self.feature)
        if value is None:
            return facts.has_records_for(self.feature)
        if not is_unlike(self.accepted, value, self.feature):
            return True
        return self.feature.is_numeric and not self._refusals_past_the_limit(value)

    def _refusals_past_the_limit(self, value: float) -> list[Case]:
        """The refusals on the value's side of the accepted range, if it is past the limit.

        The limit is taken to lie halfway between the last success and the first refusal: if 100
        was accepted and 200 refused, then 150 is refused.
        """
        highest = max(self.accepted)
        if value > highest:
            last_success = highest
            on_this_side = [refusal for refusal in self.refusals if refusal.value > highest]
        else:
            last_success = min(self.accepted)
            on_this_side = [refusal for refusal in self.refusals if refusal.value <= highest]
        if not on_this_side:
            return []
        to_first_refusal = min(abs(refusal.value - last_success) for refusal in on_this_side)
        if 2 * abs(value - last_success) < to_first_refusal:
            return []
        return [refusal.case for refusal in on_this_side]


def is_unlike(accepted: Counter[Any], value: Any, feature: Feature) -> bool:
    """Whether a value is known, and no success had it. A number must be outside their range."""
    if value is None:
        return False
    if feature.is_numeric:
        return not min(accepted) <= value <= max(accepted)
    is_a_difference = feature.kind == SIGN and " - " in feature.subject
    if is_a_difference and value == "0":  # a limit that is met exactly is not passed
        return False
    return value not in accepted
