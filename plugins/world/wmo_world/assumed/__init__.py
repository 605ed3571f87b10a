"""The `assumed` rung: a likely answer where no exact one exists. It names what it guessed.

`writes.py` and `reads.py` decide how a call is answered. The other modules are their steps.
"""
