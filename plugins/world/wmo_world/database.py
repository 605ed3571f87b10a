"""A SQLite file that is written once, and then read from any thread."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from wmo_core import UsageError


def damaged(where: Path, cause: object) -> UsageError:
    return UsageError(f"the world at {where} is damaged: {cause}. Build it again with wmo build.")


@contextmanager
def writing(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """A new file needs no journal: a build that fails is thrown away whole."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; {schema}")
        yield connection
        connection.commit()


class Database:
    """A read-only file. It is opened at once, so that it stays readable through a rebuild."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            uri = f"{path.resolve().as_uri()}?immutable=1&mode=ro"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise damaged(path, error) from error
        # At exit, a thread may still be reading.
        weakref.finalize(self, self._connection.close).atexit = False
        if not self.rows("SELECT 1 FROM sqlite_master"):
            raise damaged(path, "the file is empty")

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise damaged(self._path, error) from error
