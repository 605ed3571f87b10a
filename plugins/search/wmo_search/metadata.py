"""What a proposer may attach to a proposal, in the form in which the ledger gives it back."""

import json
from collections.abc import Mapping

from wmo_core import CandidateError, Json

MOST_BYTES = 64 << 10
DEEPEST = 32


def as_stored(metadata: object) -> Json:
    """A copy that has been through JSON, so that it is the same before a resume and after."""
    if not isinstance(metadata, Mapping):
        raise CandidateError(f"its metadata must be a dict, and is {metadata!r:.60}")
    try:
        data = json.dumps(dict(metadata), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise CandidateError(f"its metadata is not JSON: {error}") from error
    if len(data) > MOST_BYTES:
        raise CandidateError(
            f"its metadata takes {len(data):,} bytes as JSON, and the most is {MOST_BYTES:,}. "
            "Keep the rest in the folder evidence.memory"
        )
    stored: Json = json.loads(data)
    if _is_deeper(stored, DEEPEST):
        raise CandidateError(f"its metadata is nested more than {DEEPEST} deep")
    return stored


def _is_deeper(value: object, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return False
    return levels == 0 or any(_is_deeper(inner, levels - 1) for inner in value)
