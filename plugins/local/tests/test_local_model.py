"""The embedded model: on a real small one, and on toys with random weights in each family."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from wmo_core import (
    CandidateError,
    ChatRequest,
    Context,
    InfrastructureError,
    Message,
    NoNativeToolsError,
    Provider,
    ToolSpec,
    UsageError,
)
from wmo_core.testing import check_provider
from wmo_local import guessing
from wmo_local.decoder import Decoder

LETTERS = "abcdefghijklmnopqrstuvwxyz"
TEMPLATE = "{% for m in messages %}{{ m.role[0] + m.content + eos_token }}{% endfor %}a"
LONG = "the quick brown fox jumps over the lazy dog" * 9
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def toy(folder="toy", *, shards=1, **changes):
    """A two-layer model that reads a letter a token, and never ends its reply."""
    config = {
        "model_type": "llama",
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "hidden_size": 32,
        "max_position_embeddings": 2048,
        **changes,
    }
    vocabulary = {token: index for index, token in enumerate([*LETTERS, "<end>"])}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    files = {
        "config.json": config,
        "tokenizer_config.json": {"chat_template": TEMPLATE, "eos_token": "<end>"},
        "tokenizer.json": {
            "added_tokens": [{"id": 26, "content": "<end>", "special": True, **flags}],
            "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
            "decoder": {"type": "Fuse"},
        },
    }
    tensors = random_tensors(config)
    homes = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(tensors)}
    if shards > 1:
        files["model.safetensors.index.json"] = {"weight_map": homes}
    (folder := Path(folder)).mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    for home in set(homes.values()):
        held = {name: tensor for name, tensor in tensors.items() if homes[name] == home}
        save_tensors(folder / (home if shards > 1 else "model.safetensors"), held)
    return folder


def random_tensors(config):
    head = config.get("head_dim", 8)
    shapes = {"embed_tokens.weight": (27, 32), "norm.weight": (32,)}
    for at in ("layers.0", "layers.1"):
        for part, rows in (("q", 4 * head), ("k", 2 * head), ("v", 2 * head)):
            shapes[f"{at}.self_attn.{part}_proj.weight"] = (rows, 32)
            if config["model_type"] == "qwen2":
                shapes[f"{at}.self_attn.{part}_proj.bias"] = (rows,)
            if config["model_type"] == "qwen3" and part != "v":
                shapes[f"{at}.self_attn.{part}_norm.weight"] = (head,)
        shapes[f"{at}.self_attn.o_proj.weight"] = (32, 4 * head)
        shapes |= {f"{at}.mlp.{part}_proj.weight": (32, 32) for part in ("gate", "up", "down")}
        shapes |= {f"{at}.{part}_layernorm.weight": (32,) for part in ("input", "post_attention")}
    random = np.random.RandomState(0)
    tensors = {
        f"model.{name}": random.normal(size=shape) / (3 if len(shape) > 1 else 1)
        for name, shape in shapes.items()
    }
    return {**tensors, "lm_head.weight": np.vstack([random.normal(size=(26, 32)), np.zeros(32)])}


def save_tensors(path, tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        span = [len(data), len(data) + 4 * tensor.size]
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": span}
        data += tensor.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def load(name, **options):
    return Context().create(Provider, f"local:{name}", **options)


def ask(model, *turns, system=LONG, **settings):
    messages = [Message(role="system", content=system)]
    messages += [Message(role=("user", "assistant")[i % 2], content=t) for i, t in enumerate(turns)]
    return model.chat(ChatRequest(messages=messages, **{"max_tokens": 16, **settings}))


def load_elsewhere(name, **variables):
    """The hub's client reads its settings once, so each set of them needs a process."""
    code = (
        "import sys, wmo_core as w\n"
        "try: w.Context().create(w.Provider, sys.argv[1])\n"
        "except w.WmoError as error: print(error); sys.exit(error.exit_status)"
    )
    command = [sys.executable, "-c", code, f"local:{name}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def dead_address():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def test_keeps_the_contract():
    check_provider(f"local:{toy()}")


def test_a_real_model_answers_each_thread_its_own_question(small_model):
    model, capitals = load(small_model), {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}

    def capital(country):
        return ask(model, f"What is the capital of {country}?", system="Answer in one sentence.")

    with ThreadPoolExecutor(3) as pool:
        for reply, city in zip(pool.map(capital, capitals), capitals.values(), strict=True):
            assert city in reply.message.content
            assert reply.finish == "stop"
            assert 0 < reply.usage.output_tokens < 16


# The expected letters are what CTranslate2 4.9 decodes from the same weights in float32.
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "zmmxcccccccccccc"),
        ({"rope_scaling": LLAMA_3}, "cmkbjcmkmksnksnc"),
        ({"model_type": "mistral", "rope_parameters": {"rope_theta": 500}}, "cpymgymcpymmkymu"),
        ({"model_type": "qwen2", "shards": 3}, "kxnnnknxnnnnnkxn"),
        ({"model_type": "qwen3", "head_dim": 16}, "xqmxqwxqwdqwdqwd"),
    ],
)
def test_each_family_decodes_as_another_implementation_does(changes, expected):
    assert ask(load(toy(**changes)), "hello").message.content == expected


def test_neither_the_batch_nor_the_cache_changes_a_reply():
    chats = [(LONG[: 40 + 150 * (i % 3)], LONG[i : i * 25 + 3]) for i in range(12)]
    alone = [ask(load(toy(f"toy{i}")), user, system=s).message for i, (s, user) in enumerate(chats)]
    model = load(toy())
    with ThreadPoolExecutor(12) as pool:
        together = pool.map(lambda chat: ask(model, chat[1], system=chat[0]).message, chats * 2)
    assert list(together) == alone * 2
    assert len({message.content for message in alone}) > 6


@pytest.mark.parametrize("limit", [7, 60])
def test_guesses_save_steps_and_change_no_reply(monkeypatch, limit):
    steps, read = [], Decoder.read
    monkeypatch.setattr(Decoder, "read", lambda *given: steps.append(1) or read(*given))

    def replies(model):
        steps.clear()
        return [ask(model, LONG[:n], max_tokens=limit).message for n in (5, 9, 20, 9)], len(steps)

    guessed, fewer = replies(load(toy()))
    monkeypatch.setattr(guessing, "LEAST_CHANCE", 2)
    plain, every_step = replies(load(toy("plain")))
    assert guessed == plain
    assert fewer < 4 * limit <= every_step


def test_a_guessed_end_ends_the_reply_once(small_model):
    model = load(small_model)
    first, again = (ask(model, "Say hello.", system="Be brief.", max_tokens=40) for _ in range(2))
    assert (again.message, again.finish) == (first.message, "stop")
    assert again.usage.output_tokens == first.usage.output_tokens


def test_a_prefix_is_read_once_even_by_threads_that_begin_together():
    model = load(toy())
    with ThreadPoolExecutor(8) as pool:
        usages = [reply.usage for reply in pool.map(lambda user: ask(model, user), LETTERS[:8])]
    read = sum(usage.input_tokens - usage.cached_input_tokens for usage in usages)
    assert read == usages[0].input_tokens + 7 * len(["a", "<end>", "a"])


def test_a_preamble_is_shared_like_a_system_prompt_and_changes_no_reply():
    model, other = load(toy()), load(toy("other"))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda u: ask(model, LONG, "ok", u, preamble=3), LETTERS[:8]))
    assert sum(reply.usage.cached_input_tokens > 600 for reply in replies) == 7
    assert replies[0].message == ask(other, LONG, "ok", "a").message


def test_a_later_turn_and_a_longer_system_prompt_pay_only_for_what_is_new():
    model = load(toy())
    first = ask(model, LONG)
    second = ask(model, LONG, first.message.content, "more").usage
    assert second.cached_input_tokens == first.usage.input_tokens + first.usage.output_tokens - 1
    assert ask(model, "hi", system=LONG + "more").usage.cached_input_tokens > 300


def test_a_full_cache_forgets_what_was_used_longest_ago():
    model = load(toy(), cache_mb=1)  # 4,096 tokens of this toy
    for letter in LETTERS[:16]:
        ask(model, "hi", system=letter * 400, max_tokens=1)
    assert ask(model, "hi", system="p" * 400).usage.cached_input_tokens > 400
    assert ask(model, "hi", system="a" * 400).usage.cached_input_tokens < 5


def test_a_reply_is_cut_by_the_request_the_option_or_the_context():
    model = load(toy(max_position_embeddings=100), max_output_tokens=20)
    for system, asked, written in [("", 5, 5), ("", 4096, 20), ("x" * 90, 4096, 3)]:
        reply = ask(model, "hi", system=system, max_tokens=asked)
        assert (reply.usage.output_tokens, reply.finish) == (written, "length")


def test_temperature_makes_replies_vary():
    model = load(toy())
    assert len({ask(model, "hi", temperature=2).message.content for _ in range(4)}) > 1


def test_a_control_token_in_a_message_stays_text():
    model = load(toy())
    assert ask(model, "a<end>b").message == ask(model, "aendb").message


def test_a_schema_is_put_to_the_model_but_tools_are_refused():
    model = load(toy())
    plain = ask(model, "hi").usage.input_tokens
    assert ask(model, "hi", response_schema={"type": "object"}).usage.input_tokens > plain
    with pytest.raises(NoNativeToolsError):
        ask(model, "hi", tools=[ToolSpec(name="look")])


@pytest.mark.parametrize("limit", ["max_position_embeddings", "sliding_window"])
def test_an_overflow_is_the_candidates_fault(limit):
    with pytest.raises(CandidateError, match="reads at most 100"):
        ask(load(toy(**{limit: 100})), "hi")


def test_a_timeout_is_the_infrastructures_fault_and_harms_no_later_call():
    model = load(toy())
    with pytest.raises(InfrastructureError, match="did not answer in time"):
        ask(model, "hi", timeout=1e-9)
    assert ask(model, "hi").message == ask(load(toy("fresh")), "hi").message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "the architecture gpt2"),
        ({"quantization_config": {"bits": 4}}, "already quantized"),
        ({"rope_scaling": {"type": "yarn"}}, "yarn position scaling"),
        ({"num_hidden_layers": 3}, "lack layers.2"),
    ],
)
def test_a_model_that_cannot_run_says_why(changes, message):
    with pytest.raises(UsageError, match=message):
        load(toy(**changes))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_named(name):
    path = toy() / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UsageError, match=f"{name} is damaged"):
        load("toy")
    path.unlink()
    with pytest.raises(UsageError, match=f"has no {name}"):
        load("toy")


@pytest.mark.parametrize(("name", "message"), [("", "needs a model"), ("./no", "not a folder")])
def test_a_name_that_is_no_model_gets_an_example(name, message):
    with pytest.raises(UsageError, match=f"{message}.*local:HuggingFaceTB"):
        load(name)


def test_a_cached_model_needs_no_hub(small_model, dead_address):
    assert load_elsewhere(small_model, HF_ENDPOINT=dead_address).returncode == 0


def test_an_unreachable_hub_gets_one_line(dead_address):
    done = load_elsewhere("some/model", HF_ENDPOINT=dead_address)
    assert done.returncode == 1
    assert "cannot download some/model" in done.stdout
    assert len((done.stdout + done.stderr).splitlines()) == 1


@contextmanager
def serving(handler):
    """A hub on loopback. It yields the settings that lead to it."""
    with HTTPServer(("127.0.0.1", 0), handler) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        hub.shutdown()


@contextmanager
def mirror_of(folder, withheld=()):
    """A hub that serves one model's files and their names, and no tree. It yields its settings."""

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.rpartition("/")[2]
            if self.path == "/api/models/some/model":
                files = [{"rfilename": path.name} for path in folder.iterdir()]
                body = json.dumps({"id": "some/model", "siblings": files}).encode()
            elif "/resolve/" in self.path and name not in withheld:
                body = (folder / name).read_bytes()
            else:
                self.send_error(404)
                return b""
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with serving(Mirror) as settings:
        yield settings | {"HF_HUB_CACHE": "hub"}


def test_a_download_from_a_mirror_that_broke_off_is_finished_by_the_next():
    folder = toy(shards=2)
    (folder / "generation_config.json").write_text("{}")
    needed = {path.name for path in folder.iterdir()}
    (folder / "model.onnx").write_text("not needed")

    with mirror_of(folder, withheld=["generation_config.json"]) as settings:
        assert "cannot download some/model" in load_elsewhere("some/model", **settings).stdout
    with mirror_of(folder) as settings:
        assert load_elsewhere("some/model", **settings).returncode == 0
    assert {path.name for path in Path("hub").glob("*/snapshots/*/*")} == needed


def test_an_unknown_model_gets_one_line():
    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with serving(EmptyHub) as settings:
        done = load_elsewhere("some/model", **settings)
    assert done.returncode == 2
    assert "Check the name" in done.stdout
    assert len((done.stdout + done.stderr).splitlines()) == 1
