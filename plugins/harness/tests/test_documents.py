import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from wmo.harness.delta import HarnessDelta, apply_delta
from wmo.harness.doc import HarnessDoc, Surface, code_baseline
from wmo.harness.source_tree import HarnessSourceTree
from wmo.harness.store import HarnessStore
from wmo_core import CandidateError, Context, Harnesses, Observation
from wmo_core.testing import check_command

FILES = {
    "SYSTEM.md": "Be careful, Zoë.\n",
    "config.toml": '[harness]\ntools = ["bash", "submit"]\nmax_turns = 7\ntemperature = 1\n',
    "runtime.py": "def run(kit):\n    return ''\n",
    "skills/do-sums.md": '---\nname: do-sums\ndescription:  "When  adding"\n---\n\nCarry.\n',
    "lib/retry-rules.v2.py": "TRIES = 3\n",
}
PEER_HASH = "7460e0df8efedd2fc049fd1f7b1516e4"
"""What world-model-optimizer 0.2.0 gives for FILES; tests/bench/episodes.py compares afresh."""
PARENT = HarnessDoc.from_files("parent", FILES)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_folder_has_the_hash_that_the_peer_gives_it(wmo, folder, encoding, newline):
    files = {path: text.replace("\n", newline).encode(encoding) for path, text in FILES.items()}
    litter = {".DS_Store": b"\0\xff", "lib/__pycache__/x.pyc": b"\0\xff", ".git/HEAD": "x"}
    assert wmo("harness", "show", folder(files | litter), "--json").json["doc_hash"] == PEER_HASH


@pytest.mark.parametrize(
    "paths",
    [
        ["README.md"],
        ["my_file.py"],
        ["a--b"],
        ["a/../b"],
        ["/etc/x"],
        [".hidden"],
        ["new\n"],
        ["doc.json"],
        ["runtime"],
        ["skills/Big.md"],
        ["skills/a/b.md"],
        ["system.md"],
        ["config.toml/x"],
        ["a/b", "a.b"],
        ["lib", "lib/a.py"],
    ],
)
def test_one_bad_name_rejects_the_candidate_and_is_named(paths):
    with pytest.raises(CandidateError) as refusal:
        Context().service(Harnesses).check({"SYSTEM.md": "", **dict.fromkeys(paths, "")})
    assert all(f'"{path}"' in str(refusal.value) for path in paths)


@pytest.mark.parametrize(
    ("files", "clue"),
    [
        ({"config.toml": "[harness]\nmax_turn = 3"}, 'Did you mean "max_turns"'),
        ({"config.toml": "harness = 3"}, "config.toml"),
        ({"config.toml": "[harness"}, "not valid TOML"),
        ({"config.toml": "harness.runtime_kind = 'pie'"}, 'unknown runtime "pie"'),
        ({"runtime.py": "def run(:"}, "does not compile"),
        ({"runtime.py": "print(run)"}, "no run"),
        ({"skills/a.md": "---\nname: b\n---\n"}, "name: a"),
        ({"notes": "text \0"}, "NUL"),
        ({"notes": "caf\udce9"}, "not UTF-8"),
        ({"notes": "x" * 2**23 + "x"}, "8 MiB"),
        ({str(n): "" for n in range(1024)}, "over 1,024"),
    ],
)
def test_a_broken_harness_is_rejected_with_its_reason(files, clue):
    with pytest.raises(CandidateError, match=clue):
        Context().service(Harnesses).check({"SYSTEM.md": "", **files})


def test_a_link_that_leaves_the_folder_is_refused(wmo, folder, tmp_path):
    (tmp_path / "private").write_text("secret")
    Path(folder(), "notes").symlink_to(tmp_path / "private")
    ran = wmo("harness", "show", "agent")
    assert ran.status == 2 and "notes is not a file inside" in ran.err


@pytest.mark.parametrize(
    "surface",
    [
        {"id": "prompt:core"},
        {"id": "prompt:Big"},
        {"id": "prompt:long", "budget": 1},
        {"id": "prompt:placed", "path": "placed"},
        {"id": "code:loose"},
        {"id": "code:a", "path": "b"},
        {"id": "code:config-toml", "path": "config.toml"},
        {"id": "code:runtime"},
        {"id": "skill:bare"},
        {"id": "param:max-turns", "content": "0"},
        {"id": "param:temperature", "content": "nan"},
        {"id": "tool_policy:main", "content": "bash"},
        {"id": "tool_policy:main", "content": "teleport\nsubmit"},
    ],
)
def test_an_invalid_document_cannot_be_made(surface):
    fields = {"kind": surface["id"].partition(":")[0], "content": "text", **surface}
    with pytest.raises(ValidationError):
        HarnessDoc(name="x", surfaces=[Surface.of("prompt:core", "Help."), fields])


@pytest.mark.parametrize("tools", ["", "harness.tools = ['get_order']"])
def test_a_worlds_tools_survive_saving(tools):
    harnesses = Context().service(Harnesses)
    assert harnesses.save("mine", {"SYSTEM.md": "Help.", "config.toml": tools}) == "mine@v1"
    config = harnesses.files("mine@v1", None)["config.toml"]
    assert ("tools" in config, "get_order" in config) == (bool(tools), bool(tools))


def test_a_source_tree_round_trips():
    tree = HarnessSourceTree.from_doc(PARENT)
    assert tree.file_map().keys() == FILES.keys()
    again = tree.to_doc("x")
    assert again.to_files() == tree.file_map() and again.skills() == PARENT.skills()
    assert (again.tools(), again.max_turns(), again.temperature()) == (["bash", "submit"], 7, 1)
    assert "- read_skill(name: string)" in PARENT.assembled_prompt()


def proposal(*ops, **fields):
    ops = [{"op": "replace", "surface_id": "prompt:core", "rationale": "why", **op} for op in ops]
    known = {"expected_effect": "more pass", "preconditions": PARENT.surface_hashes(), "ops": ops}
    return json.dumps(known | fields)


def test_a_delta_adds_edits_and_removes():
    text = proposal(
        {"surface_id": "code:lib-retry-rules-v2-py", "edits": [{"old": "3", "new": "5"}]},
        {"op": "add", "surface_id": "prompt:more", "kind": "prompt", "content": "Be brief."},
        {"op": "remove", "surface_id": "skill:do-sums"},
    )
    child = apply_delta(PARENT, delta := HarnessDelta.parse(PARENT, text), "child")
    assert child.to_files()["lib/retry-rules.v2.py"] == "TRIES = 5\n"
    assert child.system_prompt().endswith("\n\nBe brief.") and not child.skills()
    assert delta.child_doc_hash == child.doc_hash != PARENT.doc_hash == PEER_HASH
    with pytest.raises(ValueError, match="the delta is for"):
        apply_delta(child, delta, "grandchild")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"ops": [', "not valid JSON"),
        (proposal({"content": "x"}, preconditions={"prompt:core": "0"}), "stale precondition"),
        (proposal({"content": "x"}, preconditions={}), "no precondition"),
        (proposal({"edits": [{"old": "e", "new": ""}]}), "more than once"),
        (proposal({"edits": [{"old": "absent", "new": ""}]}), "never matches"),
        (proposal({"content": "x"}, {"content": "y"}), "more than one op"),
        (proposal({"content": "x", "rationale": " "}), "no rationale"),
        (proposal({"op": "add", "kind": "prompt", "content": "x"}), "already exists"),
        (proposal({"op": "remove"}), "at least one prompt"),
        (
            proposal(
                {"op": "add", "surface_id": "code:a", "kind": "code", "content": "", "path": "../a"}
            ),
            'bad file name "../a"',
        ),
    ],
)
def test_a_bad_proposal_is_refused_in_one_line(text, reason):
    with pytest.raises(ValueError, match=reason) as refusal:
        apply_delta(PARENT, HarnessDelta.parse(PARENT, text), "child")
    assert "\n" not in str(refusal.value)


def test_versions_are_appended_and_the_champion_is_the_default():
    store = HarnessStore()
    store.save_version(PARENT, alias="champion")
    with ThreadPoolExecutor(4) as pool:
        saved = list(pool.map(store.save_version, [HarnessDoc.baseline("parent")] * 8))
    assert sorted(doc.version for doc in saved) == store.versions("parent")[1:] == [*range(2, 10)]
    store.set_alias("parent", "next.try", 3)
    refs = [None, "champion", "2", "v9", "next.try"]
    assert [store.load("parent", ref).version for ref in refs] == [1, 1, 2, 9, 3]
    assert store.load("parent").doc_hash == PEER_HASH


def test_the_document_in_a_store_wins_and_edits_beside_it_are_pointed_out(wmo, folder):
    written = {"name": "old", "version": 2, "surfaces": PARENT.model_dump()["surfaces"]}
    version = folder({"doc.json": json.dumps(written)}, ".wmo/harnesses/old/v2")
    assert wmo("harness", "show", "old", "--json").json["doc_hash"] == PEER_HASH
    assert "doc.json wins" in wmo("harness", "show", version).err


def test_init_list_show_and_export(wmo, folder):
    assert wmo("harness", "init").status == 0
    assert wmo("harness", "init", "mine", "--from", folder(FILES)).status == 0
    assert wmo("harness", "list", "--json").json == [
        {"name": name, "versions": [1], "aliases": {"champion": 1}} for name in ("baseline", "mine")
    ]
    assert PEER_HASH in wmo("harness", "show", "mine@champion").out
    assert wmo("harness", "export", "mine", "copy").status == 0
    assert Path("copy/runtime.py").read_text() == FILES["runtime.py"]
    harnesses = Context().service(Harnesses)
    assert [harnesses.saved_name(a) for a in ("mine@v1", "copy", "default")] == ["mine", None, None]


@pytest.mark.parametrize(
    ("words", "clue"),
    [
        (["init", "baseline"], "already saved"),
        (["init", "../up"], "cannot name a harness"),
        (["show", "baseline@v7"], "Choose from: v1, champion"),
        (["show", "baselin"], 'Did you mean "baseline"'),
        (["export", "baseline", ".wmo"], "not an empty folder"),
    ],
)
def test_a_wrong_name_is_explained(wmo, words, clue):
    wmo("harness", "init")
    ran = wmo("harness", *words)
    assert ran.status == 2 and clue in ran.err


@pytest.mark.parametrize("line", ["init", "list", "show baseline", "export baseline out"])
def test_the_commands_keep_the_contract(line):
    check_command(f"harness {line.split()[0]}", line.split()[1:])


@pytest.mark.parametrize("doc", [HarnessDoc.baseline(), code_baseline()])
def test_a_document_plays_with_a_provider_that_only_completes_text(doc):
    calls = [("bash", {"command": "ls"}), ("submit", {"answer": "a.txt"})]
    lines = iter(json.dumps({"tool": tool, "arguments": given}) for tool, given in calls)
    provider = SimpleNamespace(complete=lambda *_, **__: SimpleNamespace(text=next(lines)))
    environment = SimpleNamespace(execute=lambda action: Observation(content="a.txt"))
    result = doc.runtime(provider).run("t", "List the files.", environment)
    assert (result.stop_reason, result.answer, result.turns) == ("submitted", "a.txt", 2)
    assert [step.action.name for step in result.steps] == ["bash", "submit"]
