"""What a candidate's record says of its fate, to the user and to proposers."""

from wmo_core import CandidateRecord


def note_screening(record: CandidateRecord, finding: str, error: str = "") -> None:
    """Set what was found before any proof. `error` is an example, from a held-out task."""
    record.screening, record.screening_error, record.proof = finding, error, ""
    record.reason = _reason(record)


def note_proof(record: CandidateRecord, finding: str) -> None:
    record.screening, record.proof = record.screening or "not screened", finding
    record.reason = _reason(record)


def passed_screening(record: CandidateRecord) -> bool:
    """Whatever a proof said later: a search that goes on must not steer by that."""
    return record.status == "promising" or bool(record.proof)


def opponent_of(record: CandidateRecord) -> str:
    """The candidate that it races in screening."""
    return str(record.opponent or record.parent)


def for_proposers(record: CandidateRecord) -> CandidateRecord:
    """The record less a proof's result, a held-out task's error and a leaking proposal's words."""
    shown = record.model_copy(deep=True)
    note_screening(shown, record.screening)
    if record.proof:
        shown.status = "promising"
    if not record.tree:
        shown.hypothesis = ""
    return shown


def headline(text: str, width: int = 160) -> str:
    """The text on one line, cut to this width."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _reason(record: CandidateRecord) -> str:
    reason = record.screening
    if record.screening_error:
        reason += f", such as: {record.screening_error}"
    if record.proof:
        reason += f". In the proof it {record.proof}"
    return reason
