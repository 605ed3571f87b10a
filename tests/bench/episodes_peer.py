"""The half of episodes.py that runs in world-model-optimizer's environment."""

import json
import sys
import time
from pathlib import Path

from wmo.agents import default_agent
from wmo.core.types import Trace
from wmo.engine.world_model import WorldModel
from wmo.evals.closed_loop import evaluate_closed_loop
from wmo.evals.gold import GoldJudge
from wmo.evals.tasks import load_tasks
from wmo.harness.doc import HarnessDoc, code_baseline
from wmo.harness.store import HarnessStore
from wmo.providers import ProviderConfig, get_provider
from wmo.retrieval.embedders import HashingEmbedder
from wmo.retrieval.retriever import EmbeddingRetriever


def provider(model):
    return get_provider(ProviderConfig(kind="openai", model=model))


def measure(episodes, concurrency):
    retriever = EmbeddingRetriever(HashingEmbedder())
    lines = Path("traces.jsonl").read_text().splitlines()
    retriever.index([Trace.model_validate_json(line) for line in lines])
    world, tasks = WorldModel(provider("peer-world"), retriever), load_tasks("tasks.jsonl")
    agent, judge = provider("agent"), GoldJudge(provider("peer-judge"))
    evaluate_closed_loop(tasks[:1], world, agent, judge, k=1)
    began, cpu = time.perf_counter(), time.process_time()
    report = evaluate_closed_loop(
        tasks[:episodes], world, agent, judge, k=1, concurrency=concurrency
    )
    assert report.success_rate == 1, report.summary()
    return episodes / (time.perf_counter() - began), (time.process_time() - cpu) / episodes


def hashes():
    """Of harnesses that the peer saves, and of the same folders with no doc.json."""
    store = HarnessStore("peer")
    for doc in (HarnessDoc.baseline("plain"), code_baseline("code"), default_agent("pi")):
        store.save_version(doc)
        store.save_version(doc)
        (store.dir_for(doc.name) / "v2/doc.json").unlink()
    return [(n, v, store.load(n, v).doc_hash) for n in store.list_names() for v in ("v1", "v2")]


print(json.dumps(measure(*map(int, sys.argv[1:])) if sys.argv[1:] else hashes()))
