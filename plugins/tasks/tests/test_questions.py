import json
from pathlib import Path

import pytest

from wmo_core import Context, Task, Tasks, UsageError
from wmo_tasks.files import write_tasks
from wmo_tasks.questions import Questions

PAIRS = [("Who wrote Emma?", ["Austen"]), ("Bond's number?", ["007"])]
TABLE = "question,answer\nWho wrote Emma?,Austen\nBond's number?,007\n"
OBJECTS = [{"prompt": asked, "ideal": outputs[0]} for asked, outputs in PAIRS]
TASK = {"task_id": "a", "instruction": "b"}


def save(text, name, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def load(text, name="quiz.csv", encoding="utf-8"):
    return Context().service(Tasks).load(save(text, name, encoding))


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def holds_questions(path):
    return isinstance(Context().service(Tasks).load(path), Questions)


def load_lines(*objects):
    return load(lines(*objects), "quiz.jsonl")


def pairs(tasks):
    return [(task.instruction, task.outputs) for task in tasks]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("quiz.csv", TABLE),
        ("quiz.tsv", TABLE.replace(",", "\t")),
        ("quiz.txt", TABLE.replace(",", "\t")),
        ("quiz.csv", "sep=;\n" + TABLE.replace(",", ";")),
        ("quiz.csv", "sep=|\n" + TABLE.replace(",", "|")),
        ("quiz.csv", "[Draft] Pub quiz,\n\n" + TABLE),
        ("quiz.csv", TABLE.replace("\n", ",,\n,,,\n\n")),
        ("quiz.csv", TABLE.replace("Austen", "Austen,").replace("007", "007,")),
        ("quiz.csv", TABLE.replace("question,answer", ' QUESTION , "Expected Output"')),
        ("quiz.csv", TABLE.replace("Bond", "\ufeffquestion,answer\nBond")),
        ("quiz.jsonl", lines(*OBJECTS)),
        ("quiz.json", json.dumps(OBJECTS)),
        ("quiz.json", json.dumps(OBJECTS, indent=2)),
    ],
)
def test_every_form_gives_the_same_tasks(name, text, capsys):
    tasks = load(text.replace("\n", "\r\n"), name, "utf-16")
    assert pairs(tasks) == PAIRS
    assert tasks == load(TABLE, "plain.csv")
    assert holds_questions(Path(name))
    assert not capsys.readouterr().err


@pytest.mark.parametrize("cell", ["1,000", "=1+1", "NaN", 'a "b"\n\nc', "x" * 200_000], ids=len)
def test_a_cell_stays_the_text_that_it_was(cell):
    quoted = cell.replace('"', '""')
    assert pairs(load(f'input,target\n"{quoted}","{quoted}"')) == [(cell, [cell])]


@pytest.mark.parametrize(
    ("value", "outputs"),
    [("12.50", ["12.50"]), ("0", ["0"]), ("false", ["false"]), ('["a", 2]', ["a", "2"])],
)
@pytest.mark.parametrize("start", ['"query": "b"', '"task_id": "a", "instruction": "b"'])
def test_a_json_answer_becomes_text_as_it_was_written(start, value, outputs):
    [task] = load(f'{{{start}, "expected": {value}}}', "quiz.jsonl")
    assert (task.outputs, task.expected) == (outputs, None)
    assert holds_questions(Path("quiz.jsonl"))


def test_the_column_that_means_the_right_answer_wins_and_the_rest_is_metadata(capsys):
    [task] = load("id,input,output,expected,group,variables\n07,Two and two?,5,4,sums,x")
    metadata = {"output": "5", "variables": "x"}
    assert task == Task(
        task_id="07", instruction="Two and two?", outputs=["4"], group="sums", metadata=metadata
    )
    assert "kept as its metadata: output, variables" in capsys.readouterr().err


def test_an_id_survives_added_and_reordered_rows():
    before = load("question,answer\nA?,1\nB?,2")
    after = load("question,answer\nC?,3\nB?,2\nA?,1\na?,1")
    assert before == [after[2], after[1]]
    assert before[0].task_id.startswith("question-")


def test_repeated_questions_have_their_own_ids_and_one_group():
    first, again, shouted, other = load("question,answer\nA b?,1\nA b?,1\nA  B?,1\nC?,1")
    assert again.task_id == f"{first.task_id}-2"
    assert first.group == again.group == shouted.group != other.group


def test_the_two_encodings_of_an_accent_are_one_question():
    first, second = load("question,answer\nCaf\u00e9?,1\nCafe\u0301?,1")
    assert (second.task_id, second.group) == (f"{first.task_id}-2", first.group)


def test_a_repeat_joins_the_group_that_its_twin_was_given():
    tasks = load("question,answer,group\nA?,1,\na?,1,letters")
    assert [task.group for task in tasks] == ["letters", "letters"]


def test_data_above_the_header_is_not_skipped_in_silence(capsys):
    assert pairs(load("Capital of Peru?,Lima\n" + TABLE)) == PAIRS
    assert "not read: line 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", 'input,answer\n"a\nb",c\nd, ', 'line 4 has no answer in "answer"'),
        ("q.csv", "Quiz\ninput,answer\n,c", 'line 3 has no question in "input"'),
        ("q.csv", "input,answer\na", "line 2 has no answer"),
        ("q.csv", "input,answer\na,1,000", "line 2 has more cells .* Put quotes"),
        ("q.csv", "input,answer,,\na,1,000,", "line 2 has more cells"),
        ("q.csv", "input,answer,note\na,b,\nc,1,000,", "line 3 has more cells"),
        ("q.csv", 'input,answer\na,"b\nc,d', "line 2: a quote .* is not closed"),
        ("q.csv", 'input,answer\na,"b\nc,"d"', "line 2: a quote .* is not closed"),
        ("q.csv", "\nCapital of Peru?,Lima", 'line 2: .* "question,expected"'),
        ("q.csv", "input,answer\n", "holds no tasks"),
        ("q.csv", "input,ideal,expected\na,b,c", 'line 1: "ideal" and "expected" could each'),
        ("q.csv", "instruction,input,output\na,b,c", '"instruction" and "input" could each'),
        ("q.csv", "input,answer,answer\na,b,c", 'two columns are named "answer"'),
        ("q.csv", "id,input,answer\n1,a,b\n1,c,d", 'line 3: the task_id "1" is also on line 2'),
        ("q.xlsx", "PK", "is a workbook.* CSV"),
        ("q.json", json.dumps([*OBJECTS, {"prompt": "c"}], indent=1), "line 10 has no answer"),
        ("q.json", '[\n{"input": "a", "answer": "b"},\n3]', "line 3 is not a JSON object"),
        ("q.json", '[\n{"input": "a" "answer": "b"}]', "line 2 is not valid JSON"),
        ("q.jsonl", '{"input": "a", "answer": NaN}', "line 1 has no answer"),
        ("q.jsonl", lines({"input": "a", "answer": []}), "line 1 has no answer"),
        ("q.jsonl", lines({"input": "a", "answer": ["b", " "]}), "one of the answers"),
        ("q.jsonl", lines({"input": ["a"], "answer": "b"}), "which is not text"),
        ("q.jsonl", lines({"frage": "a", "antwort": "b"}), "it has frage, antwort"),
        ("q.jsonl", lines(TASK | {"expected": ""}), "line 1 has no answer"),
        ("q.jsonl", lines(TASK | {"expected": 1}, TASK | {"task_id": 2}), "line 2 has no answer"),
        ("q.jsonl", lines({"instruction": "a", "expected": [{}]}), '"task_id" is missing'),
    ],
)
def test_a_bad_file_is_an_error_that_names_the_place_and_the_cause(name, text, message):
    with pytest.raises(UsageError, match=f"{name}.*{message}"):
        load(text, name)


def test_a_task_with_a_plain_answer_keeps_its_other_fields():
    [task] = load_lines(TASK | {"expected": "4", "gold": ["polite"], "expected_by": "Friday"})
    assert (task.outputs, task.gold) == (["4"], ["polite"])
    assert task.metadata == {"expected_by": "Friday"}


@pytest.mark.parametrize("name", ["tasks.jsonl", "tasks.csv"])
def test_an_ordinary_tasks_file_does_not_hold_questions(name):
    [task] = load(lines(TASK | {"outputs": ["c"], "answer": "d"}), name)
    assert task == Task(**TASK, outputs=["c"], metadata={"answer": "d"})
    assert not holds_questions(Path(name))


def test_one_task_with_calls_makes_a_tasks_file_of_questions():
    load_lines(TASK | {"expected": "4"}, TASK | {"task_id": "c", "expected": []})
    assert not holds_questions(Path("quiz.jsonl"))


@pytest.mark.parametrize(
    "own",
    [
        {"label": "billing"},
        {"label": "passed"},
        {"labels": ["a"]},
        {"start": 3},
        {"judge": "Ann"},
        {"variable": "x"},
        {"variables": ["x"]},
        {"must_act": "yes"},
    ],
)
def test_a_users_field_named_like_a_later_field_stays_metadata(own, capsys):
    assert load_lines(TASK | own) == [Task(**TASK, metadata=own)]
    assert "kept as its metadata" in capsys.readouterr().err


def test_the_later_fields_are_read_back_as_they_were_written():
    task = Task(
        **TASK,
        metadata={"trace": "t"},
        label="failed",
        start="t",
        variables={"city": "Lima"},
        judges=["match"],
        must_act=True,
        free_text=[],
    )
    write_tasks(Path("tasks.jsonl"), [task])
    assert Context().service(Tasks).load(Path("tasks.jsonl")) == [task]
