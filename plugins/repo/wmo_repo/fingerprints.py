"""Say what a command benchmark's score depends on, besides the commit that it measures."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from wmo_core import Candidates, Context, Fingerprints, Json, Settings, Subject, WmoError, covers
from wmo_repo.options import DECIDING, Options
from wmo_repo.paths import from_root
from wmo_repo.shell import fill, simple_commands

_NAMED_APART = {"timeout", "backend"}
_NOT_MEASURING = {"goal", "repository"}
_KEPT_BY_A_RUN = {"command", "setup", "link", *DECIDING}
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
_LOGIN_IN_A_URL = re.compile(r"(?<=://)[^/@]*@")


def fingerprints_of_commands(
    context: Context, options: Options, variables: Mapping[str, str]
) -> Fingerprints:
    """`variables` are those that the user has loaded for the commands."""
    prints = Fingerprints(context)
    prints.add_options("the benchmark's options", options, exclude=_NAMED_APART | _NOT_MEASURING)
    prints.add("the time limit", options.timeout)
    prints.add("the backend", options.backend or "worktree")
    for name, value in without_secrets(variables).items():
        prints.add(f"the variable {name}", value)
    for command in (*options.setup, *options.pre_gates, options.command, *options.gates):
        # A relative path is in the checkout, and so in the commit.
        prints.add_files_outside(fill(command, {"repository": options.repository}))
        _add_linked_files_named_in(prints, options, command)
    if options.repository:
        for link in options.link:
            prints.add_path(f"the linked {link}", _in_the_repository(options, link))
    return prints


def deciding_settings(settings: Settings, flags: Collection[str] = ()) -> Json:
    """The settings that a run keeps its own copy of, without those that `flags` override."""
    options = settings.options("benchmark", "command", Options, {})
    return _named(options.model_dump(include=_KEPT_BY_A_RUN - set(flags)))


def stated_settings(settings: Settings) -> Json:
    """Those of the deciding settings that a file or a variable sets."""
    options = settings.options("benchmark", "command", Options, {})
    return _named(options.model_dump(include=_KEPT_BY_A_RUN, exclude_unset=True))


def _named(values: Json) -> Json:
    return {f"{key} under [benchmark.command]": value for key, value in values.items()}


def tree_at(context: Context, subject: Subject, revision: str) -> str | None:
    """The files that a revision now names, or None if it names nothing."""
    store = context.service(Candidates)
    try:
        return store.tree(store.get(revision, subject.repository))
    except WmoError:
        return None


def without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """A key or a password may be replaced at any time, and changes no score."""
    return {
        name: _LOGIN_IN_A_URL.sub("", value)
        for name, value in variables.items()
        if not _SECRET_NAME.search(name)
    }


def _add_linked_files_named_in(prints: Fingerprints, options: Options, command: str) -> None:
    if not options.repository:
        return
    for words in simple_commands(command):
        for word in words:
            if covers(options.link, from_root("", word)):
                path = _in_the_repository(options, word)
                if path.is_file():
                    prints.add_file(path)


def _in_the_repository(options: Options, path: str) -> Path:
    return Path(options.repository, from_root(options.folder, path))
