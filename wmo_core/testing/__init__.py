"""A contract suite for each kind of component, and fakes to test with. It needs no test runner.

Each `check_KIND` takes a spec as a user would write it, or the class, function or instance itself.
It raises `ContractError` at the first rule that is broken.
"""

from wmo_core.testing.fakes import ScriptedContext, ScriptedProvider
from wmo_core.testing.frontiers import check_frontier
from wmo_core.testing.models import check_provider, check_receipts
from wmo_core.testing.reading import check_reader
from wmo_core.testing.rules import ContractError
from wmo_core.testing.running import check_backend, check_command, check_runtime
from wmo_core.testing.sample_repository import sample_repository, sample_repository_evidence
from wmo_core.testing.samples import (
    TinyWorld,
    sample_candidate,
    sample_episode,
    sample_evidence,
    sample_tasks,
)
from wmo_core.testing.search import check_benchmark, check_judge, check_proposer
from wmo_core.testing.worlds import check_simulator

__all__ = [
    "ContractError",
    "ScriptedContext",
    "ScriptedProvider",
    "TinyWorld",
    "check_backend",
    "check_benchmark",
    "check_command",
    "check_frontier",
    "check_judge",
    "check_proposer",
    "check_provider",
    "check_reader",
    "check_receipts",
    "check_runtime",
    "check_simulator",
    "sample_candidate",
    "sample_episode",
    "sample_evidence",
    "sample_repository",
    "sample_repository_evidence",
    "sample_tasks",
]
