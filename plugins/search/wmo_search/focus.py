"""Put a parent's files in the order in which a proposer should look at them."""

import re
from collections.abc import Iterable, Sequence

from wmo_core import Subject, covers

_TRANSLATION = re.compile(r"(.*/)?(locales?|i18n|l10n|translations?)/.*|.*\.(pot?|mo|xli?ff?)")
_DATA = re.compile(
    r".*\.(jsonl?|[ct]sv|xml|lock|map|snap|min\.js|svg|png|jpe?g|gif|ico|pdf|woff2?|ttf|zip|gz"
    r"|bin|dat|npy|pkl|parquet|db|sqlite|so|typed)"
)
_PROSE_OR_SETTINGS = re.compile(r".*\.(md|rst|txt|toml|ya?ml|cfg|ini|pyi|d\.ts)|(.*/)?\.[^/]*")


def ranked(paths: Iterable[str], likeliest: Sequence[str]) -> list[str]:
    """The `likeliest` of the paths, then code, prose and settings, data, and translations."""
    places = {path: place for place, path in enumerate(dict.fromkeys(likeliest))}
    return sorted(paths, key=lambda path: (places.get(path, len(places)), _remoteness(path)))


def changeable(subject: Subject, paths: Iterable[str]) -> list[str]:
    return [path for path in targeted(subject, paths) if not covers(subject.protected, path)]


def targeted(subject: Subject, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not subject.targets or covers(subject.targets, path)]


def _remoteness(path: str) -> int:
    if _TRANSLATION.fullmatch(path):
        return 3
    if _DATA.fullmatch(path):
        return 2
    return 1 if _PROSE_OR_SETTINGS.fullmatch(path) else 0
