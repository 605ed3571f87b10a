"""Components in a plain file, with no package."""

import io
import sys
from pathlib import Path

import pytest

from repositories import write
from wmo_core import Closable, Context, Episode, Judge, Task, UsageError, Verdict, fits

TASK = Task(task_id="t", instruction="Hi")


def verdict(source, spec="./my.py:judge", encoding="utf-8"):
    Path("my.py").write_bytes(source.encode(encoding))
    return Verdict.of(Context().create(Judge, spec), TASK, Episode(answer="Zoë"))


METHOD = "    def judge(self, task, episode): return "


@pytest.mark.parametrize(
    "source",
    [
        "def judge(task, episode): return 0.5",
        "def judge(task, episode, context): return 0.5 * (context.kind == 'judge')",
        f"class judge:\n{METHOD}0.5",
        f"class Mine:\n{METHOD}0.5\njudge = Mine()",
        f"class judge:\n    def __init__(self, c): self.c = c\n{METHOD}len(self.c.kind) / 10",
        f"class judge:\n    def __init__(self, mark=0.5): self.mark = mark\n{METHOD}self.mark",
        f"from wmo_core import Judge\nclass judge(Judge):\n{METHOD}0.5",
    ],
)
def test_a_function_a_class_or_an_object_is_a_judge(source):
    assert verdict(source).score == 0.5
    assert not Path("__pycache__").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_may_be_saved_as_windows_saves_it(encoding):
    source = "def judge(task, episode):\r\n    return episode.answer == 'Zoë'\r\n"
    assert verdict(source, encoding=encoding).score == 1


def test_the_file_can_import_its_neighbour():
    Path("my_neighbouring_marks.py").write_text("MARK = 0.75")
    source = "from my_neighbouring_marks import MARK\ndef judge(task, episode): return MARK"
    assert verdict(source).score == 0.75


def test_a_module_on_the_path_is_named_the_same_way(install):
    install("marks", "def full(task, episode): return 1")
    assert verdict("", "acme_marks:full").score == 1


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("", "./mine.py:judge", "there is no file ./mine.py"),
        ("", "./my.py", "Write FILE.py:NAME"),
        ("def judge(task, episode): pass", "./my.py:jugde", 'Did you mean "judge"?'),
        ("import nothing_here", "./my.py:judge", "cannot import ./my.py: ModuleNotFoundError"),
        ("\ndef (", "./my.py:judge", "my.py, line 2"),
        ("def judge(episode): pass", "./my.py:judge", "must be callable as judge(task, episode)"),
        ("async def judge(episode): pass", "./my.py:judge", "callable as judge(task, episode)"),
        ("judge = 3", "./my.py:judge", "has no method judge(task, episode)"),
        ("class judge:\n    def __init__(self, a, b): pass", "./my.py:judge", "(self, context)"),
        ("class judge:\n    class Options: pass", "./my.py:judge", "must be a pydantic BaseModel"),
    ],
)
def test_a_mistake_is_explained_before_any_work(source, spec, message):
    with pytest.raises(UsageError) as caught:
        verdict(source, spec)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "result", ["1 / 0", "float('nan')", "'0.9'", "1.5", "-1", "None", "[1]", "exit(0)"]
)
def test_a_judge_that_raises_or_talks_nonsense_gives_no_score(result):
    given = verdict(f"def judge(task, episode): return {result}")
    assert given.score is None
    assert given.reason.startswith(("the judge raised", "the judge returned"))


def test_an_optional_ability_is_seen_through_a_wrapper_and_not_where_it_is_missing():
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    assert fits(Wrapper(io.StringIO()), Closable)
    assert not fits(Wrapper("text"), Closable)


@pytest.mark.parametrize("neighbour", ["own_rules.py", "own_rules/__init__.py"])
def test_files_in_two_folders_each_get_their_own_neighbour(monkeypatch, neighbour):
    monkeypatch.setattr("sys.path", list(sys.path))
    for folder, mark in {"strict": 0, "lenient": 1}.items():
        judge = "import own_rules\ndef judge(task, episode): return own_rules.MARK"
        write({"j.py": judge, neighbour: f"MARK = {mark}"}, folder)
    judges = [Context().create(Judge, f"{one}/j.py:judge") for one in ("strict", "lenient")]
    assert [Verdict.of(judge, TASK, Episode()).score for judge in judges] == [0, 1]
