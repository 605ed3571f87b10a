"""Record each reply in a file, and give it back later in place of the model."""

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from wmo_core import (
    BudgetError,
    CandidateError,
    ChatReply,
    ChatRequest,
    NoNativeToolsError,
    Receipt,
    Usage,
    UsageError,
    parse,
    read_text,
)
from wmo_meter.account import Account
from wmo_meter.budget import as_sent

REPLAY_USD = 0.0

# These errors are a part of a run's result. The others are accidents, which a replay is spared.
RECORDED_ERRORS = {
    kind.__name__: kind for kind in (CandidateError, NoNativeToolsError, BudgetError)
}


class RecordedCall(BaseModel):
    """One line of a recording. Of the request it keeps only a hash."""

    format: Literal[1] = 1
    model: str
    native_tools: bool
    request: str
    candidate: str | None = None
    reply: ChatReply | None = None
    error: tuple[Literal["CandidateError", "NoNativeToolsError", "BudgetError"], str] | None = None


class Recorder:
    """The writer of a recording. It appends, so several commands can share one file."""

    def __init__(self, path: Path, account: Account) -> None:
        self._path, self._account = path, account
        self._lock = threading.Lock()
        self._append("")  # makes the file, or says at once why it cannot be written
        text = read_text(path)
        if text.strip() and not path.read_bytes().lstrip().startswith(b'{"format": 1, "model"'):
            raise UsageError(f"{path} is not a recording that can be added to. Name a new file.")
        if text and not text.endswith("\n"):
            self._append("\n")

    def record(
        self,
        call: Callable[[], ChatReply],
        spec: str,
        native_tools: bool,
        role: str,
        request: ChatRequest,
    ) -> ChatReply:
        """Make the call, and write down its reply or the error that is its result."""
        entry = RecordedCall(
            model=spec,
            native_tools=native_tools,
            request=_fingerprint(spec, role, request),
            candidate=self._account.candidate,
        )
        try:
            entry.reply = call()
            return entry.reply
        except tuple(RECORDED_ERRORS.values()) as error:
            name = next(name for name, kind in RECORDED_ERRORS.items() if isinstance(error, kind))
            entry = entry.model_copy(update={"error": (name, str(error))})
            raise
        finally:
            if entry.reply or entry.error:
                self._append(json.dumps(entry.model_dump(exclude_none=True)) + "\n")

    def _append(self, text: str) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, self._path.open("ab", buffering=0) as file:
                file.write(text.encode())
        except OSError as error:
            raise UsageError(
                f"cannot record to {self._path}: {error.strerror}. Choose another path."
            ) from error


class Replay:
    """A recording that answers in place of every model."""

    def __init__(self, path: Path, account: Account) -> None:
        self._path, self._account = path, account
        self._lock = threading.Lock()
        self._unused: dict[str, list[RecordedCall]] = defaultdict(list)
        self.native_tools: dict[str, bool] = {}
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if line.strip():
                entry = _entry(line, f"{path} line {number}")
                self._unused[entry.request].append(entry)
                self.native_tools[entry.model] = entry.native_tools

    def chat(self, spec: str, role: str, request: ChatRequest) -> ChatReply:
        entry = self._take(spec, _fingerprint(spec, role, request))
        if entry.reply is None:
            name, message = entry.error or ("CandidateError", "no reply was recorded.")
            raise RECORDED_ERRORS[name](message)
        used = dict(entry.reply.usage or Usage())
        self._account.record(Receipt(model=spec, role=role, usd=REPLAY_USD, replayed=True, **used))
        return entry.reply.model_copy(update={"waited": 0.0})

    def _take(self, spec: str, fingerprint: str) -> RecordedCall:
        """Each repeat of a request gets a reply of its own: its candidate's, where there is one."""
        with self._lock:
            unused = self._unused[fingerprint]
            if not unused:
                raise UsageError(
                    f"{self._path} holds no reply from {spec} to this request, so the run differs "
                    "from the recorded one. Use the same inputs and --rng-seed, or record it again."
                )
            own = (entry for entry in unused if entry.candidate == self._account.candidate)
            entry = next(own, unused[0])
            # How many calls learn at once that tools are refused depends on timing.
            if not (entry.error and entry.error[0] == "NoNativeToolsError"):
                unused.remove(entry)
            return entry


def _entry(line: str, where: str) -> RecordedCall:
    try:
        return parse(RecordedCall, json.loads(line), where)
    except ValueError as error:
        raise UsageError(f"{where} is not JSON. Remove that line, or record again.") from error


def _fingerprint(spec: str, role: str, request: ChatRequest) -> str:
    return hashlib.sha256(f"{spec} {role} ".encode() + as_sent(request)).hexdigest()
