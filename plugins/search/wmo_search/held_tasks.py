"""Find the tasks that a side of a comparison holds, as worked examples or as answers.

Only what is particular to a task counts: a rule of the domain, which many tasks share or the tools
spell out, is no leak. Texts are compared by their words alone, so wrapping, quoting and JSON's
escapes hide nothing.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from wmo_core import Task, ToolSpec
from wmo_search.outlines import values_in
from wmo_search.splits import Groups

COMMON_SHARE = 0.25  # a request or a code that more of the groups share is not one task's own
FEW_GROUPS = 2  # nor is a sentence or a worded answer that more groups than these share
SHORTEST_REQUEST, SHORTEST_ANSWER, WORDS_IN_A_SENTENCE = 12, 16, 8

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # in these scripts, a character is a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_TOKEN = re.compile(r"\w[\w@.-]*\w")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{4,}|.+@.+|\d{4,}")
_COMMONPLACE_NUMBER = re.compile(r"\d*00|(19|20)\d\d|\d+(st|nd|rd|th|am|pm|-[^\W\d]+)", re.I)
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[nrt"\\/])+')


def held(
    files: Iterable[str], tasks: Sequence[Task], groups: Groups, tools: Sequence[ToolSpec]
) -> set[str]:
    """The ids of the tasks of which some file's text holds something particular."""
    text = _searchable(files)
    specs = [tool.model_dump_json() for tool in tools]
    known = _searchable([*specs, *{task.system_prompt for task in tasks}])
    group_of = {name: number for number, group in enumerate(groups) for name in group}
    many = max(FEW_GROUPS, COMMON_SHARE * len(groups))
    found: set[str] = set()
    for texts_of, most_groups, may_be_known in (
        (_requests, many, False),
        (_codes, many, True),
        (_sentences, FEW_GROUPS, True),
    ):
        owners = defaultdict(set)
        for task in tasks:
            for own in texts_of(task):
                owners[_words(own)].add(task.task_id)
        for words, names in owners.items():
            is_particular = len({group_of[name] for name in names}) <= most_groups
            is_held = bool(words.strip()) and is_particular and words in text
            if is_held and not (may_be_known and words in known):
                found |= names
    return found | {task.task_id for task in tasks if _stands_by_its_answer(task, text)}


def _stands_by_its_answer(task: Task, text: str) -> bool:
    """Even a question of one word is held if its answer follows it, as in "dog: Hund"."""
    question = _words(task.instruction)
    if not question.strip() or question not in text:
        return False
    answers = [re.escape(_words(output)[1:]) for output in task.outputs if _WORD.search(output)]
    return any(re.search(rf"{re.escape(question)}(\S+ ){{0,3}}{one}", text) for one in answers)


def _requests(task: Task) -> Iterator[str]:
    """The instruction, unless it is as common as "yes please", and an id that is like a code."""
    words = _WORD.findall(task.instruction)
    has_a_figure = len(words) > 1 and any(map(str.isdigit, task.instruction))
    if has_a_figure or len(words) >= 4 or len(task.instruction.strip()) >= SHORTEST_REQUEST:
        yield task.instruction
    if len(task.task_id) >= 8 and _CODE.fullmatch(task.task_id):
        yield task.task_id


def _codes(task: Task) -> Iterator[str]:
    """Such as an order's number or an address, in the request or in its answer."""
    for token in _TOKEN.findall("\n".join([task.instruction, *_answers(task)])):
        if _CODE.fullmatch(token) and not _COMMONPLACE_NUMBER.fullmatch(token):
            yield token


def _sentences(task: Task) -> Iterator[str]:
    """Worded answers, and the long sentences of all that the user says."""
    yield from (answer for answer in _answers(task) if len(answer) >= SHORTEST_ANSWER)
    earlier = [message.content for message in task.history if message.role == "user"]
    for said in (*earlier, task.instruction, *task.follow_ups):
        for sentence in _SENTENCE_END.split(said):
            if len(_WORD.findall(sentence)) >= WORDS_IN_A_SENTENCE:
                yield sentence


def _answers(task: Task) -> list[str]:
    arguments = [call.arguments for call in task.expected or ()]
    return [*task.gold, *task.outputs, *values_in(arguments)]


def _searchable(texts: Iterable[str]) -> str:
    """The words of the texts, both as they stand and with JSON's escapes undone."""
    whole = "\n".join(texts)
    unescaped = _ESCAPE.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), whole)
    return _words(whole) + _words(unescaped)


def _words(text: str) -> str:
    """With a space at each end, so that only whole words are found."""
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', text).casefold()))} "
