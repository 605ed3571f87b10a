"""Ctrl-C can come between any two calls, and must not leave the ledger locked."""

import sys
import threading

import pytest

from wmo_core import Context
from wmo_store.ledger.database import Database


def interrupt_at(moment):
    """A profiler that raises as Python enters or leaves a function, at that moment."""
    left = moment

    def profile(frame, event, argument):
        nonlocal left
        left -= event in ("call", "return")
        if not left:
            raise KeyboardInterrupt

    return profile


@pytest.mark.parametrize("moment", range(1, 11))
def test_other_threads_go_on_while_the_interrupt_is_handled(moment):
    database = Database(Context(), patience=1)
    database.write("DELETE FROM receipts", [()])
    with pytest.raises(KeyboardInterrupt) as kept_alive:
        sys.setprofile(interrupt_at(moment))
        database.write("DELETE FROM receipts", [()])
    other = threading.Thread(target=database.read, args=["SELECT 1"], daemon=True)
    other.start()
    other.join(10)
    assert not other.is_alive(), kept_alive.traceback
