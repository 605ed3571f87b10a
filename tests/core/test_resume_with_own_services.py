"""`wmo run --resume` asks no more of a third party's ledger or meter than the first release did."""

from pathlib import Path

import pytest

OWN_LEDGER = """
class OwnLedger:
    saved = []

    def save_receipt(self, receipt): self.saved.append(receipt)
    def receipts(self, run=None): return [r for r in self.saved if run in (None, r.run)]
    def unused(self, *arguments): raise AssertionError("wmo run has no use for this")
    hold = save_run = run = runs = plan = save_candidates = save_outcomes = outcomes = unused
    hold_lease = leases = drop_lease = unused

@hookimpl
def wmo_services():
    return [Component("ledger", "acme_own:OwnLedger")]
"""
OWN_METER = """
from contextlib import nullcontext
from wmo_core import Bill
from wmo_core.testing import ScriptedProvider

class OwnMeter:
    def model(self, spec, role): return ScriptedProvider("Hello.")
    def assign(self, role, spec): pass
    def adopt(self, spec, provider): pass
    def open_account(self, run, *, max_usd=None, spent=0): pass
    def charging(self, candidate): return nullcontext(Bill(calls=1))

@hookimpl
def wmo_services():
    return [Component("meter", "acme_own:OwnMeter")]
"""


@pytest.mark.parametrize(
    ("plugin", "source"), [("ledger", OWN_LEDGER), ("meter", OWN_METER)], ids=["ledger", "meter"]
)
def test_a_run_resumes_with_a_service_put_in_place_of_ours(install, wmo, endpoint, plugin, source):
    install("own", source)
    Path("wmo.toml").write_text(f'plugins.disabled = ["{plugin}"]')
    Path("prompt.md").write_text("Greet the user.")
    Path("tasks.jsonl").write_text('{"task_id": "1", "instruction": "Hi", "outputs": ["Hello"]}')
    run = ("run", "prompt.md", "--tasks", "tasks.jsonl", "--model", "openai:m", "--json")
    assert wmo(*run).json["score"] == 1
    ran = wmo(*run, "--k", 3, "--resume")
    assert (ran.json["score"], ran.json["bill"]["calls"]) == (1, 3)
    assert "1 of 3 episodes are already played" in ran.err
