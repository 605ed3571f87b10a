"""Keep what others said of a trace, when a label that agrees comes from a page that lacked it."""

from collections.abc import Sequence

from wmo_core import printable
from wmo_tasks.labels import Correction


def merged(given: Correction, shown: Correction | None, unseen: Sequence[Correction]) -> Correction:
    """`given`, with the note, calls and step of an `unseen` label where its author gave none.

    The form was filled from the label `shown`, so what is still as it was there was not given.
    """
    theirs = _latest_that_agrees(given, unseen)
    if theirs is None:
        return given
    if shown is None or shown.label != given.label:
        shown = Correction(trace=given.trace, key=given.key, label=given.label)
    result = given.model_copy()
    if _is_left_to_them(printable(given.note), printable(shown.note), printable(theirs.note)):
        result.note = theirs.note
    if _is_left_to_them(given.expected, shown.expected, theirs.expected):
        result.expected = theirs.expected
    if _is_left_to_them(given.message, shown.message, theirs.message):
        result.message = theirs.message
    return result


def _latest_that_agrees(given: Correction, unseen: Sequence[Correction]) -> Correction | None:
    """What was taken back is not brought back."""
    for other in reversed(unseen):
        if other.label is None:
            return None
        if other.label == given.label:
            return other
    return None


def _is_left_to_them(given: object, shown: object, theirs: object) -> bool:
    """Emptying a field removes what it showed, and not what someone has put there since."""
    return given == shown or (given in ("", None) and theirs != shown)
