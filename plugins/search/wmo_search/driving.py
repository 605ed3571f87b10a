"""Put the loop together and run it. However it ends, the ledger and the caller are told."""

import traceback
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from wmo_core import (
    BudgetError,
    InfrastructureError,
    RunError,
    RunInterrupt,
    RunSummary,
    WmoError,
    describe,
)
from wmo_search import account, sentences
from wmo_search.admission import Admission
from wmo_search.budget import Budget
from wmo_search.gates.gate import Gate
from wmo_search.kinds import kind_of
from wmo_search.loop import Loop
from wmo_search.measurements import Measurements
from wmo_search.model_judges import note_the_judge
from wmo_search.proposing import Proposers
from wmo_search.round_evidence import RoundEvidence
from wmo_search.run import Run
from wmo_search.try_outs import TryOuts
from wmo_search.turns import Turns


def search_and_prove(loop: Loop) -> str:
    loop.go()
    note_the_judge(loop.run)
    return sentences.result(loop.run)


def drive(run: Run, work: Callable[[Loop], str] = search_and_prove) -> RunSummary:
    """Do the work, which says how it ended. The caller holds the run in the ledger."""
    with ExitStack() as stack:
        loop = _assemble(run, stack)  # first, so that a wrong name or key saves no run
        run.summary.status, run.summary.result = "running", ""
        account.enter(run)
        run.ledger.save_candidates(run.id, run.records)
        run.save(plan=True)
        run.context.say(sentences.start(run))
        stop = _go(loop, work)
        try:
            loop.gate.show_baseline()
            run.save(plan=True)
            run.reread()
        except InfrastructureError:
            if stop is None:
                raise  # otherwise a failed ledger may be failing again: tell the first cause
    run.emit("run_finished")
    if stop:
        raise stop
    return run.summary


def _assemble(run: Run, stack: ExitStack) -> Loop:
    kind, budget = kind_of(run.context, run.subject), Budget(run)
    admission = Admission(run, kind)
    measurements = stack.enter_context(closing(Measurements(run, budget)))
    proposers = Proposers(run, budget, admission, TryOuts(run, budget, admission, measurements))
    gate = Gate(run, budget, measurements)
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="wmo-evidence-")))
    evidence = RoundEvidence(run, kind, gate.screening, folder)
    turns = Turns(run, gate, proposers.concurrent)
    return Loop(run, kind, turns, evidence, proposers, admission, gate)


def _go(loop: Loop, work: Callable[[Loop], str]) -> RunError | RunInterrupt | None:
    """Set the run's status and result, and give what is to be raised once those are saved."""
    run, summary = loop.run, loop.run.summary
    try:
        run.emit("run_started")
        summary.status, summary.result = "finished", work(loop)
    except BudgetError:
        summary.status, summary.result = "interrupted", sentences.budget_spent(run)
    except KeyboardInterrupt:
        summary.status, summary.result = "interrupted", sentences.interrupted(run)
        return RunInterrupt(summary)
    except (Exception, SystemExit) as error:
        if run.context.debug:
            traceback.print_exc()
        cause = str(error) if isinstance(error, WmoError) else describe(error)
        summary.status, summary.result = "failed", sentences.failed(run, cause)
        failure = RunError(summary, error.exit_status if isinstance(error, WmoError) else 1)
        failure.__cause__ = error
        return failure
    return None
