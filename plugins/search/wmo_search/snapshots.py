"""A run keeps its own copy of its sides and its settings. Check that the user's still match."""

import json
from pathlib import Path

from wmo_core import Json, SearchOptions, Settings, UsageError
from wmo_search.kinds import kind_of
from wmo_search.run import Run

_DECIDING = {"alpha", "margin", "objective", "deterministic"}
_SETTINGS_FILE = "wmo.toml"


def take(run: Run, given: SearchOptions) -> None:
    """Note what a new run's sides hold, and the deciding settings that no flag overrode."""
    plan = run.plan
    plan.folder, plan.sides = Path.cwd(), _sides(run)
    own = _search_settings(run.context.settings, _DECIDING - given.model_fields_set)
    plan.settings = own | run.subject.settings


def require_the_same_settings(run: Run) -> None:
    """Raise `UsageError` if a setting that decides the verdict now says something else.

    One that is no longer set, as in another shell, is no change: the run keeps its own value.
    """
    settings = _settings_where_it_began(run)
    if settings is None:
        return
    stated = settings.options("service", "search", SearchOptions, {}).model_fields_set
    now = _search_settings(settings, _DECIDING & stated)
    now |= kind_of(run.context, run.subject).settings(settings)
    changes = [
        f"{name} was {json.dumps(before)}, and is now {json.dumps(now[name])}"
        for name, before in run.plan.settings.items()
        if now.get(name, before) != before
    ]
    if changes:
        raise UsageError(
            f"the settings have changed since this run began: {'; '.join(changes)}. "
            "Start a new run, or undo the change in wmo.toml or the environment."
        )


def check_the_sides(run: Run) -> None:
    """A changed side is a `UsageError` where something is required of it, and else a caution."""
    before = run.plan.sides
    changed = [name for name, digest in _sides(run).items() if before.get(name, digest) != digest]
    if changed and run.summary.required:
        raise UsageError(
            f"{' and '.join(changed)} changed after this run began, so its verdict would not be "
            "about what is there now. Start a new comparison, or undo the change."
        )
    for name in changed:
        caution = f"{name} changed after this run began. The verdict is about {name} as it was."
        run.context.log.warning(caution)
        if caution not in run.plan.cautions:
            run.plan.cautions.append(caution)


def _sides(run: Run) -> dict[str, str]:
    """The digest of each side that can be found, by the user's name for it."""
    digests = {}
    for name, place in run.subject.origins.items():
        if digest := kind_of(run.context, run.subject).digest_at(run.subject, place):
            digests[name] = digest
    return digests


def _settings_where_it_began(run: Run) -> Settings | None:
    """Another working folder is no change, so its own wmo.toml is not asked."""
    folder = run.plan.folder
    if folder == Path.cwd():
        return run.context.settings
    if folder and (folder / _SETTINGS_FILE).is_file():
        return Settings.load(folder / _SETTINGS_FILE)
    return None


def _search_settings(settings: Settings, keys: set[str]) -> Json:
    values = settings.options("service", "search", SearchOptions, {}).model_dump(include=keys)
    return {f"{key} under [service.search]": value for key, value in values.items()}
