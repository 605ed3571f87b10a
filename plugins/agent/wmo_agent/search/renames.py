"""Find the files that a change has moved."""

from collections.abc import Mapping


def renames(old: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """For each new path, the removed one that it is most like, if they share half their lines."""
    removed = {path: _lines(old.get(path, "")) for path, text in changes.items() if text is None}
    found = {}
    for path, text in changes.items():
        if removed and text and path not in old:
            lines = _lines(text)
            shares = {gone: _shared(lines, theirs) for gone, theirs in removed.items()}
            closest = max(shares, key=shares.__getitem__)
            if shares[closest] >= 0.5:
                found[path] = closest
    return found


def _lines(text: str) -> set[str]:
    """Without those of brackets alone, which any two files may share."""
    return {line.strip() for line in text.splitlines() if any(map(str.isalnum, line))}


def _shared(these: set[str], those: set[str]) -> float:
    """As a share of the shorter, so that a file which has lost most of its lines is still known."""
    return len(these & those) / max(min(len(these), len(those)), 1)
