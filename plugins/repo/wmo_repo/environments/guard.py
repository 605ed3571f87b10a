"""Undo a set-up command that got past the copies, and installed the checkout for the user."""

import csv
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wmo_core import UsageError
from wmo_repo.environments.python import pointer_files


@contextmanager
def editable_installs_kept(sites: Collection[Path], checkout: Path) -> Iterator[None]:
    """Afterwards no folder of `sites` leads to the checkout, which is soon to be deleted.

    Only what names the checkout counts, since the user may install other things meanwhile.
    """
    before = set(pointer_files(sites))
    for record in _installs(sites, naming=b'"editable"'):
        before.update(_files_of(record))
    saved = {file: (file.read_bytes(), file.stat().st_mode) for file in before if file.is_file()}
    try:
        yield
    finally:
        if changed := _remove_installs_of(checkout, sites):
            for file, (data, mode) in saved.items():
                if not file.exists():
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(data)
                    file.chmod(mode)
            raise UsageError(
                f"the set-up installed a checkout into your own {changed}. wmo removed it and put "
                "your editable installs back; install any other copy of the package again.\n"
                "Have the set-up use the python, pip or uv that is on the PATH, with no --system, "
                "or drop the install: an editable one of yours already serves each checkout."
            )


def _remove_installs_of(checkout: Path, sites: Collection[Path]) -> Path | None:
    """The folder that had such an install, if any had."""
    changed = None
    for record in _installs(sites, naming=checkout.as_uri().encode()):
        for file in _files_of(record):
            file.unlink(missing_ok=True)
        shutil.rmtree(record, ignore_errors=True)
        changed = record.parent
    for file in list(pointer_files(sites)):
        if bytes(checkout) in file.read_bytes():
            file.unlink()
            changed = file.parent
    return changed


def _installs(sites: Collection[Path], naming: bytes) -> list[Path]:
    """The `.dist-info` folders whose note of where the package came from holds some text."""
    notes = [note for site in sites for note in site.glob("*.dist-info/direct_url.json")]
    return [note.parent for note in notes if naming in note.read_bytes()]


def _files_of(record: Path) -> list[Path]:
    with suppress(OSError):
        rows = csv.reader((record / "RECORD").read_text(encoding="utf-8").splitlines())
        return [Path(os.path.normpath(record.parent / row[0])) for row in rows if row]
    return []
