import csv
import io
from contextlib import suppress
from pathlib import Path

import genai_prices
import pytest

from wmo_core import (
    Action,
    Context,
    Episode,
    Ledger,
    Observation,
    Outcome,
    Receipt,
    Receipts,
    RunSummary,
    Standing,
    Step,
    Usage,
    UsageError,
)
from wmo_core.testing import check_command, check_receipts

USED = Usage(
    input_tokens=10_000, output_tokens=1000, cached_input_tokens=6000, cache_write_tokens=1000
)


def price(model, usage=USED):
    return Context().create(Receipts, "prices").price(model, usage)


@pytest.fixture
def books():
    ledger, record = Context().service(Ledger), Context().create(Receipts, "ledger").record
    for run in ("run-a", "run-b"):
        ledger.save_run(RunSummary(run=run, baseline=Standing(id="c"), champion=Standing(id="c")))
    steps = [
        Step(
            action=Action(kind="tool_call", name="get"),
            observation=Observation(content="", metadata={"source": source}),
        )
        for source in ("recorded", "rule", "program", "model", "unknown")
    ]
    ledger.save_outcomes(
        "run-a", "c", "train", [Outcome(task_id="t", score=1, episode=Episode(steps=steps))]
    )
    tokens = {"input_tokens": 10, "output_tokens": 1}
    record(Receipt(run="run-a", candidate="c", role="agent", model="x:1", usd=0.1, **tokens))
    record(Receipt(run="run-a", candidate="d", role="agent", model="x:1", usd=0.2, **tokens))
    record(Receipt(run="run-b", role="proposer", model="=1+1", fallback_for="x:1", **tokens))
    record(Receipt(role="@judge", model='a,"b"\n-c', usd=0.0, **tokens))


def test_keeps_the_contracts():
    check_receipts("prices", priced="openai:gpt-4o")
    check_command("receipts", [])


def test_cache_reads_and_writes_have_their_own_list_prices():
    by_hand = (3000 * 3 + 6000 * 0.3 + 1000 * 3.75 + 1000 * 15) / 1e6
    assert price("anthropic:claude-sonnet-4-5") == pytest.approx(by_hand)


@pytest.mark.parametrize("tokens", [10_000, 300_000])
def test_every_listed_model_costs_what_genai_prices_says(tokens):
    prices, compared = Context().create(Receipts, "prices"), 0
    usage = USED.model_copy(update={"input_tokens": tokens, "reasoning_tokens": 400})
    counts = {"cache_read_tokens": 6000, "cache_write_tokens": 1000, "output_reasoning_tokens": 400}
    theirs = genai_prices.Usage(input_tokens=tokens, output_tokens=1000, **counts)
    for vendor in genai_prices.data_snapshot.get_snapshot().providers:
        for model in (model.id for model in vendor.models[:25]):
            with suppress(LookupError):
                listed = genai_prices.calc_price(theirs, model, provider_id=vendor.id).total_price
                assert prices.price(f"{vendor.id}:{model}", usage) == pytest.approx(float(listed))
                compared += 1
    assert compared > 300


def test_a_model_is_priced_by_whoever_serves_it(monkeypatch):
    assert price("openai:llama-3.3-70b-versatile") is None
    at_groq = price("openai:llama-3.3-70b-versatile@https://api.groq.com/openai/v1")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.groq.com/openai/v1")
    assert price("openai:llama-3.3-70b-versatile") == at_groq > 0


def test_only_a_local_model_is_free():
    assert (price("local:any"), price("openai:mine"), price("acme:gpt-5")) == (0, None, None)


def test_your_own_price_beats_the_list_and_a_name_beats_a_pattern():
    Path("wmo.toml").write_text(
        '[receipts.prices.models]\n"openai:*" = { input = 0, output = 0 }\n'
        '"openai:gpt-5" = { input = 1, output = 2, cached_input = 0.5 }'
    )
    assert (price("openai:gpt-5"), price("openai:gpt-4o")) == (pytest.approx(0.009), 0)


@pytest.mark.parametrize("wrong", ["input = -1, output = 1", "input = 1", "inpt = 1, output = 1"])
def test_a_wrong_price_is_refused(wrong):
    Path("wmo.toml").write_text(f"[receipts.prices.models]\nm = {{ {wrong} }}")
    with pytest.raises(UsageError, match=r"models\.m\."):
        price("openai:m")


def test_an_unpriced_call_is_never_free(books, wmo):
    everything, unpriced = wmo("receipts", "--json").json, wmo("receipts", "run-b", "--json").json
    assert [everything[k] for k in ("calls", "input_tokens", "usd", "unpriced_calls")] == [
        4,
        40,
        0.3,
        1,
    ]
    assert (unpriced["usd"], unpriced["unpriced_calls"], unpriced["fallback_calls"]) == (None, 1, 1)
    assert "unknown" in (text := wmo("receipts", "run-b").out) and "$0" not in text


def test_groups_come_dearest_first_with_the_steps_that_needed_no_model(books, wmo):
    groups = wmo("receipts", "run-a", "--by", "candidate,role", "--json").json["groups"]
    assert [(g["candidate"], g["role"], g["usd"]) for g in groups] == [
        ("d", "agent", 0.2),
        ("c", "agent", 0.1),
    ]
    assert "3 of 5 steps needed no model" in wmo("receipts", "run-a").out


def test_a_csv_cell_is_never_a_formula(books, wmo):
    rows = list(csv.DictReader(io.StringIO(wmo("receipts", "--csv").out)))
    assert [(row["role"], row["model"], row["usd"]) for row in rows] == [
        ("agent", "x:1", "0.3"),
        ("proposer", "'=1+1", ""),
        ("'@judge", 'a,"b"\n-c', "0.0"),
    ]


def test_an_empty_ledger_and_wrong_names_are_explained(wmo):
    assert wmo("receipts").out == "No model calls.\n" and not Path(".wmo").exists()
    assert 'Did you mean "model"' in wmo("receipts", "--by", "modle").err
    assert wmo("receipts", "nope").status == 2
