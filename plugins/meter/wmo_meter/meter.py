"""The meter: it gives each role its model, and decides which model answers a call."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from wmo_core import (
    Bill,
    CandidateError,
    ChatReply,
    ChatRequest,
    Context,
    InfrastructureError,
    Message,
    NoNativeToolsError,
    Provider,
    Usage,
    UsageError,
)
from wmo_meter.account import Account
from wmo_meter.limits import Limits
from wmo_meter.recording import REPLAY_USD, Recorder, Replay

if TYPE_CHECKING:
    from wmo_meter.line import Line


class CallMeter:
    class Options(Limits):
        models: dict[str, str] = Field(default_factory=dict)
        fallback: str | None = None
        record: str | None = None
        replay: str | None = None

    def __init__(self, context: Context) -> None:
        self._context = context
        self._options = options = context.options
        if options.record and options.replay:
            raise UsageError("the meter is set both to record and to replay. Choose one.")
        self._account = account = Account(context)
        self._recorder = Recorder(Path(options.record), account) if options.record else None
        self._replay = Replay(Path(options.replay), account) if options.replay else None
        self._roles: dict[str, str] = dict(options.models)
        self._lines: dict[str, Line] = {}
        self._answered_by: dict[str, Line] = {}
        self._lock = threading.RLock()

    def model(self, spec: str | None, role: str) -> "MeteredModel":
        spec = spec or self._roles.get(role) or self._roles.get("agent")
        if not spec:
            flag = "--proposer-model" if role == "proposer" else "--model"
            raise UsageError(f"the {role} needs a model. Add {flag} PROVIDER:MODEL.")
        if self._replay:
            return MeteredModel(self, spec, role, self._replay.native_tools.get(spec, False))
        line = self._line(spec)
        if self._options.fallback:
            self._line(self._options.fallback)  # a mistake in it should not wait for an outage
        return MeteredModel(self, spec, role, line.native_tools)

    def assign(self, role: str, spec: str) -> None:
        self._roles[role] = spec

    def adopt(self, spec: str, provider: Provider) -> None:
        from wmo_meter.line import Line  # slow to import, and many runs call no model

        self._lines[spec] = Line(spec, provider, self._account, self._options)

    def open_account(
        self, run: str | None, *, max_usd: float | None = None, spent: float = 0
    ) -> None:
        self._account.budget.reset(max_usd, spent, same_run=bool(run) and run == self._account.run)
        self._account.run = run
        for spec in list(self._lines):
            self._account.require_price(spec)

    def charging(self, candidate: str | None) -> AbstractContextManager[Bill]:
        return self._account.charging(candidate)

    def price(self, spec: str, usage: Usage) -> float | None:
        """What the receipt of one such call would say. It needs no provider and no key."""
        if self._replay:
            return REPLAY_USD
        return self._account.price(spec, usage)

    def call(self, spec: str, role: str, request: ChatRequest) -> ChatReply:
        if self._replay:
            return self._replay.chat(spec, role, request)
        line = self._lines[spec]
        ask = partial(self._ask, line, role, request)
        if self._recorder:
            return self._recorder.around(ask, spec, line.native_tools, role, request)
        return ask()

    def _ask(self, line: "Line", role: str, request: ChatRequest) -> ChatReply:
        """No score may mix two models. Only a proposer's replies are never scored."""
        spare = self._lines.get(self._options.fallback)
        scored = role != "proposer"
        if spare in (None, line) or (scored and self._account.run is not None):
            return line.chat(request, role)
        # Outside a run, the first model to be settled on answers every scored call.
        settled = self._answered_by if scored else {}
        if settled.get(line.spec) is not spare:
            try:
                reply = line.chat(request, role)
            except InfrastructureError as error:
                if settled.setdefault(line.spec, spare) is line:
                    raise
                self._context.log.warning(f"{spare.spec} stands in for {line.spec}: {error}")
            else:
                if settled.setdefault(line.spec, line) is line:
                    return reply
        if request.tools and not spare.native_tools:
            raise NoNativeToolsError(f"the fallback {spare.spec} takes no tool schemas.")
        return spare.chat(request, role, fallback_for=line.spec)

    def _line(self, spec: str) -> "Line":
        with self._lock:
            if spec not in self._lines:
                self.adopt(spec, self._context.create(Provider, spec))
        self._account.require_price(spec)
        return self._lines[spec]


@dataclass(frozen=True)
class MeteredModel:
    meter: CallMeter
    spec: str
    role: str
    native_tools: bool

    def chat(self, request: ChatRequest) -> ChatReply:
        return self.meter.call(self.spec, self.role, request)

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        messages = [Message(role="system", content=system)] if system else []
        messages.append(Message(role="user", content=prompt))
        reply = self.chat(ChatRequest(messages=messages, max_tokens=max_tokens))
        if reply.finish == "filtered":
            raise CandidateError(f"a content filter stopped the reply of {self.spec}.")
        return reply.message.content
