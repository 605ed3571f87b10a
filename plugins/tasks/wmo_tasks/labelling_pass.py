"""One judge's pass over the traces that it has yet to label."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from wmo_core import Bill, Context, Meter, Trace, as_finished
from wmo_tasks.label_store import save_judgements
from wmo_tasks.labels import Judgement, JudgeRecord
from wmo_tasks.mining import Miner
from wmo_tasks.ranking import ranked

_SECONDS_BETWEEN_SAVES = 1


@dataclass
class Progress:
    """How an audit has gone: what it spent, and what it could not do.

    `unjudged` are the judgements that gave no score, and `failed_judges` gave none at all.
    `stopped` says so if the budget ended the work.
    """

    bill: Bill = field(default_factory=Bill)
    unjudged: list[Judgement] = field(default_factory=list)
    failed_judges: list[str] = field(default_factory=list)
    stopped: str | None = None


@dataclass(frozen=True)
class Auditor:
    """What each pass of one audit shares. `model` is the command's."""

    context: Context
    miner: Miner
    model: str | None
    concurrency: int
    max_traces: int | None
    progress: Progress = field(default_factory=Progress)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def chosen(self, traces: Sequence[Trace]) -> list[Trace]:
        """Those to judge this time. Where a limit may end the work, suspects come first."""
        if self.model is None and self.max_traces is None:
            return list(traces)
        return [one.trace for one in ranked(self.miner, traces)][: self.max_traces]

    @contextmanager
    def charging(self) -> Iterator[Bill]:
        """The bill of this thread's calls, which is then added to the audit's."""
        if not self.context.registry.has("service", "meter"):  # a plain judge needs none
            yield Bill()
            return
        with self.context.service(Meter).charging(None) as bill:
            try:
                yield bill
            finally:
                with self._lock:
                    self.progress.bill = _sum(self.progress.bill, bill)


class LabellingPass:
    """Saves what the judge says as it goes, and at once if a model was paid for it.

    With `replace`, the first score drops the judge's earlier ones. So a judge that scores nothing
    replaces nothing.
    """

    def __init__(self, auditor: Auditor, spec: str, record: JudgeRecord, *, replace: bool) -> None:
        self.scored = 0
        self._auditor, self._miner = auditor, auditor.miner
        self._spec, self._record, self._replace = spec, record, replace
        self._unsaved: dict[str, Judgement] = {}
        self._saved_at = time.monotonic()

    def run(
        self,
        judge: Callable[[Trace], Judgement],
        traces: Sequence[Trace],
        patience: int | None = None,
    ) -> None:
        """It gives up once it has paid for `patience` traces, and has no score to show for them."""
        auditor, paid_for = self._auditor, 0

        def judge_one(trace: Trace) -> tuple[Trace, Judgement, Bill]:
            with auditor.charging() as bill:
                return trace, judge(trace), bill

        try:
            with closing(as_finished(judge_one, traces, auditor.concurrency)) as finished:
                for done, (trace, judgement, bill) in enumerate(finished, 1):
                    if bill.calls:
                        self._record.model = auditor.model or ""
                        paid_for += 1
                    self._keep(trace, judgement, was_paid_for=bool(bill.calls))
                    auditor.context.say(f"Judged {done:,} of {len(traces):,} traces", passing=True)
                    if paid_for == patience and not self.scored:
                        break
        finally:
            self._save()

    def _keep(self, trace: Trace, judgement: Judgement, *, was_paid_for: bool) -> None:
        if judgement.score is None:
            self._auditor.progress.unjudged.append(judgement)
            return
        self.scored += 1
        self._unsaved[self._miner.facts(trace).key] = judgement
        if was_paid_for or time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self._save()

    def _save(self) -> None:
        if not self._unsaved:
            return
        world = self._miner.world
        save_judgements(world, self._spec, self._record, self._unsaved, replace=self._replace)
        self._unsaved, self._replace, self._saved_at = {}, False, time.monotonic()


def _sum(one: Bill, other: Bill) -> Bill:
    counts = {name: value + getattr(other, name) for name, value in one if name != "usd"}
    priced = [usd for usd in (one.usd, other.usd) if usd is not None]
    return Bill(**counts, usd=sum(priced) if priced else None)
