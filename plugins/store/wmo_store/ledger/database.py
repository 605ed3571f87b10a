"""The SQLite file: its format version, its transactions, and what to say when it fails."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from wmo_core import Context, InfrastructureError, UsageError, WmoError

FORMAT = 1
BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


class Database:
    """One connection for all threads. Reading never makes the file."""

    def __init__(self, context: Context, patience: float) -> None:
        self._context = context
        self._patience = patience
        self._path = context.root.absolute() / "ledger.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    def read(self, query: str, *values: Any) -> list[Any]:
        if self._connection is None and not self._path.exists():
            return []
        with self._lock, self._connected() as connection:
            return connection.execute(query, values).fetchall()

    def write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """All the rows or none."""
        with self._lock, self._connected() as connection, connection:
            connection.executemany(statement, rows)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """The caller takes the lock. If this did, Ctrl-C could leave it suspended, holding it."""
        try:
            self._connection = self._connection or self._open()
            yield self._connection
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _open(self) -> sqlite3.Connection:
        self._context.folder()
        connection = sqlite3.connect(
            self._path, timeout=self._patience, isolation_level="IMMEDIATE", check_same_thread=False
        )
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise UsageError(
                f"{self._path} has format {version}, and this wmo reads up to {FORMAT}. Upgrade it."
            )
        if version < FORMAT:
            self._create(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _create(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + self._patience
        while True:
            try:  # SQLite does not wait for another process that is changing the journal mode
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if _code(error) not in BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        schema = files("wmo_store.ledger").joinpath("schema.sql").read_text(encoding="utf-8")
        connection.executescript(f"BEGIN IMMEDIATE;{schema}PRAGMA user_version = {FORMAT};COMMIT;")

    def _explain(self, error: sqlite3.DatabaseError) -> WmoError:
        if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return UsageError(
                f"{self._path} is damaged ({error}). Restore a copy, or choose another --root."
            )
        if _code(error) in BUSY:
            return InfrastructureError(f"another program has locked {self._path}. Close it.")
        return InfrastructureError(
            f"cannot use {self._path}: {error}. Check its free space and permissions."
        )


@contextmanager
def locked(path: Path, patience: float) -> Iterator[bool]:
    """Try for a lock that ends with the process. SQLite's own works on every system."""
    connection = sqlite3.connect(
        path, timeout=patience, isolation_level=None, check_same_thread=False
    )
    with closing(connection):
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN EXCLUSIVE")
            won = True
        except sqlite3.OperationalError as error:
            if _code(error) not in BUSY:
                raise InfrastructureError(f"cannot lock {path}: {error}.") from error
            won = False
        yield won


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
