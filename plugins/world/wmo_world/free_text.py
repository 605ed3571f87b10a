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
from wmo_world.calls import last_word, words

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
_PROGRAMS = frozenset({"cmd", "command", "code", "script", "sql", "expression", "pattern"})
_SQL = re.compile(
    r"\s*(select\s+(\*|distinct\s|\w+\(|[\w.]+(\s*,|\s+(from|as)\s))|with\s+\w+\s+as\s*\("
    r"|insert\s+into|update\s+\S+\s+set|delete\s+from|(create|drop|alter)\s+(table|view|index)"
    r"|pragma\s|show\s+tables|match\s*\()",
    re.I,
)
# Signs of a formal language: braces, a call such as `f(`, a filter such as `is:open`, a path.
_SYNTAX = re.compile(r"[{}=|\\]|\w\(|\w:\w*[a-z]|^\s*[\[<$./]", re.I)
# Such as `late-fee` or `R12`, and such as `not_needed` or `DAMAGED`.
_CODE = re.compile(r"\w+[-_]\S+|\S*\d\S*")
_CONSTANT = re.compile(r"[A-Za-z]+(_[A-Za-z]+)+|[A-Z_]{3,}")
_WORD = re.compile(r"[^\W\d_][\w'\u2019-]*[.,;:!?]?")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
_ENOUGH_VALUES = 3
_FEW_CHOICES = 5
_SENTENCE_WORDS = 4
_MOST = 0.8
_LONGEST_CONVERSATION = 100_000


@dataclass(frozen=True)
class _Use:
    """One text that an argument held. It was dictated if the conversation held it before."""

    tool: str
    argument: str
    value: str
    is_dictated: bool
    is_in_prompt: bool
    result: str
    is_refused: bool


def learn_free_text(traces: Sequence[Trace], tools: Sequence[ToolSpec]) -> list[str]:
    """The arguments, as `TOOL.ARGUMENT`. One that no trace used goes by its name and schema."""
    uses: dict[str, dict[str, list[_Use]]] = defaultdict(lambda: defaultdict(list))
    for trace in traces:
        for use in _uses_in_messages(trace) if trace.messages else _uses_in_steps(trace):
            uses[use.tool][use.argument].append(use)
    found = []
    for tool in tools:
        declared = tool.parameters.get("properties") or {}
        for argument in {*declared, *uses[tool.name]}:
            schema = json.dumps(declared.get(argument, {}))
            if _is_free_text(tool, argument, schema, uses[tool.name][argument]):
                found.append(f"{tool.name}.{argument}")
    return sorted(found)


def is_sql(text: str) -> bool:
    return _SQL.match(text) is not None


def is_an_explanation(argument: str) -> bool:
    """Whether an argument, by its name, says why something is done."""
    return last_word(argument) in _EXPLANATIONS


def _is_free_text(tool: ToolSpec, argument: str, schema: str, uses: Sequence[_Use]) -> bool:
    noun = last_word(argument)
    if noun in _PROGRAMS or '"enum"' in schema or '"const"' in schema:
        return False
    if not uses:
        return noun in _EXPLANATIONS and '"string"' in schema
    if _share([_is_formal(use.value) for use in uses]) > 0.5:
        return False
    if _is_a_choice(argument, f"{tool.description} {schema}", uses):
        return False
    if tool.effect == "none" and all(" " in use.value for use in uses):  # a sub-agent's brief
        return True
    if tool.effect == "read" and noun in _QUERIES:
        return _are_free_queries(uses)
    if noun in _EXPLANATIONS:
        return _are_free_explanations(noun, uses)
    return _are_own_sentences(noun, uses)


def _are_free_queries(uses: Sequence[_Use]) -> bool:
    """Whether some have several words, and most are no names such as "Ana Silva"."""
    are_names = _share([use.value.istitle() for use in uses]) >= _MOST
    has_words = any(len(use.value.split()) > 1 or _is_sentence(use.value) for use in uses)
    return has_words and not are_names


def _are_free_explanations(noun: str, uses: Sequence[_Use]) -> bool:
    """Whether they are neither codes, nor notes that users dictate."""
    are_dictated = _share([use.is_dictated for use in uses]) >= _MOST
    if noun in _NOTES and len(uses) >= _ENOUGH_VALUES and are_dictated:
        return False
    return not all(_CODE.fullmatch(use.value) for use in uses)


def _are_own_sentences(noun: str, uses: Sequence[_Use]) -> bool:
    """Whether they are the agent's own sentences. Under a name such as `body`, one is enough."""
    if _share([use.is_dictated for use in uses]) > 0.5:
        return False
    are_sentences = [_is_sentence(use.value) for use in uses]
    if noun in _CONTENTS:
        return any(are_sentences)
    return _share(are_sentences) >= _MOST and len({use.value for use in uses}) >= _ENOUGH_VALUES


def _is_a_choice(argument: str, description: str, uses: Sequence[_Use]) -> bool:
    """Whether the tool takes only a few fixed values, as a reason that is really a code."""
    accepted = [use for use in uses if not use.is_refused]
    values = {use.value for use in accepted}
    if not 0 < len(values) <= _FEW_CHOICES:
        return False
    if all(map(_CONSTANT.fullmatch, values)) or _refuses_other_values(argument, uses, values):
        return True
    if len(values) == 1:
        return False
    return _are_listed(accepted, description) or _are_kept_categories(accepted)


def _refuses_other_values(argument: str, uses: Sequence[_Use], accepted: set[str]) -> bool:
    """Whether another value got an error that names the argument, such as "invalid reason"."""
    name = " ".join(words(argument))
    return any(name in use.result.lower() for use in uses if use.value not in accepted)


def _are_listed(uses: Sequence[_Use], description: str) -> bool:
    """Whether the prompt or the tool's description offers each value."""
    return all(use.is_in_prompt or use.value in description for use in uses)


def _are_kept_categories(uses: Sequence[_Use]) -> bool:
    """Whether the values recur, come back in results, and are either a pair or dictated."""
    counts = Counter(use.value for use in uses)
    if min(counts.values()) < _ENOUGH_VALUES:
        return False
    if not all(use.value in use.result for use in uses):
        return False
    return len(counts) == 2 or all(use.is_dictated for use in uses)


def _uses_in_messages(trace: Trace) -> Iterator[_Use]:
    results = {id(call): result for call, result in calls_in(trace.messages, inner=True)}
    prompt = trace.system_prompt.lower()
    heard = _opening_of(trace)
    for message in trace.messages:
        inner_calls = [inner.call for inner in message.inner_calls or ()]
        for call in (*message.tool_calls, *inner_calls):
            result = results.get(id(call))
            for argument, value in _texts_in(call.arguments).items():
                plain = value.lower().rstrip(".")
                yield _Use(
                    tool=call.name,
                    argument=argument,
                    value=value,
                    is_dictated=plain in heard,
                    is_in_prompt=plain in prompt,
                    result=result.content if result else "",
                    is_refused=result.is_error if result else False,
                )
            if result and message.role == "tool":  # the sub-agent has read it by its next call
                heard += " " + result.content.lower()
        has_room = len(heard) < _LONGEST_CONVERSATION
        if message.role == "user" or (message.role == "tool" and has_room):
            heard += " " + message.content.lower()


def _uses_in_steps(trace: Trace) -> Iterator[_Use]:
    heard = _opening_of(trace)
    for step in trace.steps:
        for argument, value in _texts_in(step.action.arguments).items():
            yield _Use(
                tool=step.action.name or "",
                argument=argument,
                value=value,
                is_dictated=value.lower() in heard,
                is_in_prompt=False,
                result=step.observation.content,
                is_refused=step.observation.failed,
            )


def _opening_of(trace: Trace) -> str:
    """What the agent was told at the start, in lower case."""
    return f"{trace.system_prompt} {trace.task or ''}".lower()


def _texts_in(arguments: dict[str, object]) -> dict[str, str]:
    texts = {name: value.strip() for name, value in arguments.items() if isinstance(value, str)}
    return {name: text for name, text in texts.items() if text}


def _is_formal(text: str) -> bool:
    return is_sql(text) or _SYNTAX.search(text) is not None


def _is_sentence(text: str) -> bool:
    """Several words, most of them plain ones. A name or an address has capitals and numbers."""
    if len(_UNSPACED_SCRIPT.findall(text)) >= 2 * _SENTENCE_WORDS:
        return True
    parts = text.split()
    plain = [part for part in parts if _WORD.fullmatch(part) and not part[0].isupper()]
    return len(parts) >= _SENTENCE_WORDS and len(plain) >= 0.5 * len(parts)


def _share(truths: list[bool]) -> float:
    return truths.count(True) / len(truths)
