"""The SQLite file of a `TraceIndex`. It holds nothing that cannot be worked out again."""

import hashlib
import sqlite3
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

FILE = "review-cache.sqlite"
# Suspicion and length are negated, so that one ascending order puts the likeliest suspect first.
# A `label` is empty until it has been decided. The category So makes words of emoji.
_SCHEMA = """
CREATE TABLE traces (
    number INTEGER PRIMARY KEY, label TEXT DEFAULT '', decider TEXT,
    minus_suspicion REAL, minus_length INTEGER,
    trace_id TEXT, key TEXT, earlier_keys TEXT, reward REAL, request TEXT, signals TEXT
);
CREATE INDEX by_label ON traces (label, decider);
CREATE INDEX by_suspicion ON traces (minus_suspicion, minus_length);
CREATE INDEX by_id ON traces (trace_id);
CREATE INDEX by_key ON traces (key);
CREATE INDEX by_reward ON traces (reward) WHERE reward IS NOT NULL;
CREATE TABLE faults (
    number INTEGER, finding TEXT, pattern TEXT, decider TEXT, has_right_calls INTEGER, fault TEXT,
    PRIMARY KEY (number, finding)
);
CREATE INDEX by_finding ON faults (finding, decider, number);
CREATE INDEX by_right_calls ON faults (finding, has_right_calls, decider = 'person', number);
CREATE INDEX by_pattern ON faults (pattern, finding, number);
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', columnsize = 0, tokenize = "unicode61 categories 'L* N* Co So'"
);
CREATE TABLE progress AS SELECT '{}' AS progress;
"""


def open_cache(folder: Path) -> sqlite3.Connection:
    """The folder's cache, or a temporary one if that is read-only or another process has it."""
    path = folder / FILE
    with suppress(sqlite3.OperationalError, OSError):
        if database := _claim(path):
            return database
        for outdated in folder.glob(f"{FILE}*"):
            outdated.unlink()
        if database := _claim(path):
            return database
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(_SCHEMA)
    return database


def _claim(path: Path) -> sqlite3.Connection | None:
    """The file, locked until it is closed. None if it is damaged, or other code made it."""
    with ExitStack() as closing:
        database = sqlite3.connect(path, timeout=0, check_same_thread=False)
        closing.callback(database.close)
        try:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS claims (id INTEGER PRIMARY KEY);"
                # Only a write shows whether the file is read-only.
                "INSERT OR REPLACE INTO claims VALUES (1); COMMIT;"
            )
            (version,) = database.execute("PRAGMA user_version").fetchone()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            return None
        if not version:
            database.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_version()}; COMMIT;")
        elif version != _version():
            return None
        closing.pop_all()
        return database


@cache
def _version() -> int:
    """A hash of this plugin's code, since any of it may change what is cached."""
    code = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        code.update(path.read_bytes())
    return 1 + int(code.hexdigest()[:7], 16)
