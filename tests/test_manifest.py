"""Every public sample gives its expected steps with no `--source`, however it was saved."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixtures import REPOSITORY
from wmo_core import Context, Ingest, UsageError, calls_in

MANIFEST = REPOSITORY.parent / "shared/traces/manifest.json"
# Without the samples, one placeholder lets the `shared` fixture say what is missing.
ROWS = json.loads(MANIFEST.read_bytes()) if MANIFEST.exists() else [{"file": ""}]
every_sample = pytest.mark.parametrize("sample", ROWS, ids=lambda row: row["file"])


@pytest.fixture(scope="module")
def ingest():
    return Context().service(Ingest)


def steps_of(reading):
    return [
        (step.action.key(), step.observation.content, step.observation.is_error)
        for trace in reading
        for step in trace.steps
    ]


def records_of(data):
    try:
        whole = json.loads(data)
    except ValueError:
        return [json.loads(line) for line in data.split(b"\n") if line.strip()]
    return whole if isinstance(whole, list) else [whole]


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/traces", data)
    return buffer.getvalue()


def resavings(data):
    yield "gzip", gzip.compress(data, 1)
    yield "zip", zipped(data)
    yield "unchanged", data
    if data.startswith(b"PK"):
        return
    text, records = data.decode(), records_of(data)
    yield "byte-order mark", text.encode("utf-8-sig")
    yield "UTF-16", text.encode("utf-16")
    yield "UTF-16 with no mark", text.encode("utf-16-be")
    yield "CRLF", text.replace("\n", "\r\n").encode()
    yield "blank lines", ("\n\n" + text.replace("\n", "\n \n")).encode()
    yield "lines", as_lines(records)
    yield "an array", json.dumps(records).encode()
    yield "an indented array", json.dumps(records, indent=2).encode()


@every_sample
def test_a_sample_gives_its_expected_steps(sample, shared, ingest):
    reading = ingest.read([shared / sample["file"]])
    traces = list(reading)
    steps = [step for trace in traces for step in trace.steps]

    assert len(steps) == sample["tool_steps"]
    assert sorted({step.action.name for step in steps}) == sample["tools"]
    assert steps[0].action.name == sample["first"]["name"]
    assert sample["first"]["result_contains"] in steps[0].observation.content
    assert reading.skipped == 0
    for trace in traces:
        results = [result.content for _, result in calls_in(trace.messages) if result]
        assert results == [step.observation.content for step in trace.steps]
        assert {step.action.name for step in trace.steps} <= {tool.name for tool in trace.tools}


@every_sample
def test_a_sample_saved_another_way_gives_the_same_steps(sample, shared, ingest):
    original = shared / sample["file"]
    expected = steps_of(ingest.read([original]))
    for way, data in resavings(original.read_bytes()):
        Path("COPY.TXT").write_bytes(data)
        reading = ingest.read(["COPY.TXT"])
        assert (steps_of(reading), reading.skipped) == (expected, 0), way


@every_sample
def test_a_sample_given_twice_or_with_its_own_output_counts_once(sample, shared, wmo):
    original = shared / sample["file"]
    Path("copy").write_bytes(original.read_bytes())
    wmo("ingest", original, "-o", "once.jsonl")
    wmo("ingest", "once.jsonl", original, "copy", "-o", "again.jsonl")

    assert Path("again.jsonl").read_bytes() == Path("once.jsonl").read_bytes()


def spoil(value, random):
    """Remove or replace one value somewhere in a JSON tree."""
    while True:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if not (isinstance(value[key], dict | list) and value[key] and random.random() < 0.8):
            break
        value = value[key]
    if random.random() < 0.3:
        del value[key]
    else:
        value[key] = random.choice([None, 7, -1.5, True, "", "text", '{"cut', [], [[]], {}, [{}]])


@every_sample
@settings(max_examples=12)
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_sample_gives_steps_or_a_clear_error(sample, shared, ingest, random):
    data = (shared / sample["file"]).read_bytes()
    if data.startswith(b"PK") or random.random() < 0.3:
        start = random.randrange(len(data))
        end = start + random.choice([0, 1, 50, len(data)])
        data = data[:start] + random.randbytes(random.randrange(3)) + data[end:]
    else:
        records = records_of(data)
        for _ in range(random.choice([1, 3, 10])):
            spoil(records or [0], random)
        data = as_lines(records)
    Path("mutated").write_bytes(data)
    try:
        traces = list(ingest.read(["mutated"]))
    except UsageError as error:
        assert "mutated" in str(error) and str(error).count("\n") <= 1
        assert " failed: " not in str(error)  # the last resort, for a reader that crashes
    else:
        assert all(step.action.name for trace in traces for step in trace.steps)
