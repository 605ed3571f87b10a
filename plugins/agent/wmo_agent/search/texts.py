"""Find which files hold an agent's prompts and its tools' descriptions."""

import re
from collections.abc import Mapping

from wmo_core import AgentSurvey, covers

_WORDS_IN_A_MATCH = 6


def where_the_texts_are(found: AgentSurvey, files: Mapping[str, str], targets: list[str]) -> str:
    """Sentences for proposers, about the targets alone."""
    sources = {path: _words(files[path]) for path in files if covers(targets, path)}
    sentences = []
    holding_prompts = [
        path for path in sources if any(_holds(sources[path], text) for text in found.prompts)
    ]
    if holding_prompts:
        sentences.append(f"Its prompt is in {', '.join(holding_prompts)}.")
    for path, source in sources.items():
        names = dict.fromkeys(
            tool.name
            for tool in found.tools
            if _holds(source, tool.description) or (tool.path == path and not tool.description)
        )
        if names:
            sentences.append(f"{path} holds the descriptions of the tools {', '.join(names)}.")
    return " ".join(sentences)


def _holds(source: str, text: str) -> bool:
    """A few words in a row will do, since a template or a wrapped line breaks up the rest."""
    words = _words(text).split()
    length = min(len(words), _WORDS_IN_A_MATCH)
    starts = range(len(words) - length + 1) if words else []
    return any(f" {' '.join(words[start : start + length])} " in source for start in starts)


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.replace("\\n", " "))
    return f" {' '.join(words)} "
