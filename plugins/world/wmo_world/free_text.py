"""Learn which arguments hold free text: the agent's own words, which it never repeats exactly.

Calling an argument free text stops it from being compared, so any sign that its wording matters
wins: it is a program, a choice among fixed values, or something that the user dictated.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wmo_core import ToolSpec, Trace, calls_in
from wmo_world.calls import words

# Arguments that explain an act, those that may carry the act's content, and those of a search.
_EXPLANATIONS = frozenset(
    {"reason", "reasoning", "note", "notes", "summary", "justification", "explanation", "why"}
    | {"rationale", "thought", "thoughts", "memo", "remark", "remarks"}
)
_NOTES = frozenset({"note", "notes", "memo", "remark", "remarks"})  # these may be dictated too
_CONTENTS = frozenset(
    {"text", "body", "message", "comment", "comments", "description", "details", "feedback"}
    | {"subject", "reply"}
)
_QUERIES = frozenset({"query", "q", "question", "keywords", "search", "terms"})
_SQL = re.compile(
    r"\s*(select\s+(\*|distinct\s|\w+\(|[\w.]+(\s*,|\s+(from|as)\s))|with\s+\w+\s+as\s*\("
    r"|insert\s+into|update\s+\S+\s+set|delete\s+from|(create|drop|alter)\s+(table|view|index)"
    r"|pragma\s|show\s+tables|match\s*\()",
    re.I,
)
_SYNTAX = re.compile(r"[{}=|\\]|\w\(|\w:\w*[a-z]|^\s*[\[<$./]", re.I)
_PROGRAM_ARGUMENTS = frozenset({"cmd", "command", "code", "script", "sql", "expression", "pattern"})
_CODE = re.compile(r"\w+[-_]\S+|\S*\d\S*")
_WORD = re.compile(r"[^\W\d_][\w'\u2019-]*[.,;:!?]?")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
_ENOUGH_VALUES = 3
_FEW_CHOICES = 5
_SENTENCE_WORDS = 4
_MOST = 0.8


@dataclass(frozen=True)
class Use:
    """One value of an argument. It was `dictated` if the conversation held it before the call."""

    value: str
    dictated: bool
    listed_in_prompt: bool
    result: str
    refused: bool


def learn_free_text(traces: Sequence[Trace], tools: Sequence[ToolSpec]) -> list[str]:
    """The arguments, as `TOOL.ARGUMENT`. One that no trace used goes by its name and schema."""
    uses: dict[tuple[str, str], list[Use]] = defaultdict(list)
    for trace in traces:
        for owner, argument, use in _uses_in(trace):
            uses[owner, argument].append(use)
    found = []
    for tool in tools:
        declared = tool.parameters.get("properties") or {}
        for argument in {*declared, *(name for owner, name in uses if owner == tool.name)}:
            schema = json.dumps(declared.get(argument, {}))
            if _is_free_text(tool, argument, schema, uses.get((tool.name, argument), [])):
                found.append(f"{tool.name}.{argument}")
    return sorted(found)


def is_sql(text: str) -> bool:
    return _SQL.match(text) is not None


def is_an_explanation(argument: str) -> bool:
    """Whether an argument, by its name, says why something is done."""
    return "".join(words(argument)[-1:]) in _EXPLANATIONS


def _is_free_text(tool: ToolSpec, argument: str, schema: str, uses: Sequence[Use]) -> bool:
    kind = "".join(words(argument)[-1:])
    if kind in _PROGRAM_ARGUMENTS or any(f'"{word}"' in schema for word in ("enum", "const")):
        return False
    if not uses:
        return kind in _EXPLANATIONS and '"string"' in schema
    if _share([is_sql(use.value) or bool(_SYNTAX.search(use.value)) for use in uses]) > 0.5:
        return False
    if _is_a_choice(argument, f"{tool.description} {schema}", uses):
        return False
    if tool.effect == "read" and kind in _QUERIES:
        are_names = _share([use.value.istitle() for use in uses]) >= _MOST
        is_wordy = any(len(use.value.split()) > 1 or _is_sentence(use.value) for use in uses)
        return is_wordy and not are_names
    dictated = [use.dictated for use in uses]
    if kind in _NOTES and len(uses) >= _ENOUGH_VALUES and _share(dictated) >= _MOST:
        return False
    if kind in _EXPLANATIONS:
        return not all(_CODE.fullmatch(use.value) for use in uses)
    if _share(dictated) > 0.5:
        return False
    sentences = [_is_sentence(use.value) for use in uses]
    if kind in _CONTENTS:
        return any(sentences)
    return _share(sentences) >= _MOST and len({use.value for use in uses}) >= _ENOUGH_VALUES


def _is_a_choice(argument: str, described: str, uses: Sequence[Use]) -> bool:
    """Whether the tool takes only a few fixed values, as a reason that is really a code."""
    accepted = [use for use in uses if not use.refused]
    values = Counter(use.value for use in accepted)
    if not values or len(values) > _FEW_CHOICES:
        return False
    name = " ".join(words(argument))
    if any(use.refused and use.value not in values and name in use.result.lower() for use in uses):
        return True
    if len(values) > 1 and all(u.listed_in_prompt or u.value in described for u in accepted):
        return True
    if all(re.fullmatch(r"[A-Za-z]+(_[A-Za-z]+)+|[A-Z_]{3,}", value) for value in values):
        return True
    is_kept = all(use.value in use.result for use in accepted)
    recur = min(values.values()) >= _ENOUGH_VALUES and len(values) > 1
    return is_kept and recur and (len(values) == 2 or all(use.dictated for use in accepted))


def _uses_in(trace: Trace) -> Iterator[tuple[str, str, Use]]:
    results = {id(call): result for call, result in calls_in(trace.messages)}
    prompt = trace.system_prompt.lower()
    heard = f"{prompt} {trace.task or ''}".lower()
    for message in trace.messages:
        for call in message.tool_calls:
            result = results[id(call)]
            text, refused = (result.content, result.is_error) if result else ("", False)
            for name, value in _texts(call.arguments):
                plain = value.lower().rstrip(".")
                yield call.name, name, Use(value, plain in heard, plain in prompt, text, refused)
        if message.role == "user" or (message.role == "tool" and len(heard) < 100_000):
            heard += " " + message.content.lower()
    for step in () if trace.messages else trace.steps:
        seen = step.observation
        for name, value in _texts(step.action.arguments):
            use = Use(value, value.lower() in heard, False, seen.content, seen.failed)
            yield step.action.name or "", name, use


def _texts(arguments: dict[str, object]) -> list[tuple[str, str]]:
    return [(k, v.strip()) for k, v in arguments.items() if isinstance(v, str) and v.strip()]


def _is_sentence(text: str) -> bool:
    """Several words, most of them plain ones. A name or an address has capitals and numbers."""
    if len(_UNSPACED_SCRIPT.findall(text)) >= 2 * _SENTENCE_WORDS:
        return True
    parts = text.split()
    plain = [part for part in parts if _WORD.fullmatch(part) and not part[0].isupper()]
    return len(parts) >= _SENTENCE_WORDS and len(plain) >= 0.5 * len(parts)


def _share(truths: Sequence[bool]) -> float:
    return sum(truths) / len(truths)
