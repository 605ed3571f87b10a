"""`check_proposer` holds a repository's proposer to a repository's rules."""

import pytest

from wmo_core import Proposal
from wmo_core.testing import ContractError, check_proposer


@pytest.mark.parametrize(
    ("proposal", "says"),
    [
        (Proposal("h", {"bench.py": "print(0)"}), "inside evidence.targets"),
        (Proposal("h", {"sequences.py": "def ("}), "valid Python"),
        (Proposal("h", {"sequences.py": ""}, metadata={"tried": {1}}), "must be JSON"),
    ],
)
def test_a_proposal_that_a_search_could_not_use_breaks_the_contract(proposal, says):
    with pytest.raises(ContractError, match=says):
        check_proposer(lambda parent, evidence: proposal, subject="repo")
