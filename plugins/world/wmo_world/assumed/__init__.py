"""The `assumed` rung: a likely answer where no exact one exists. It names what it guessed.

`writes.py` and `reads.py` decide how a call is answered, and the other modules are their steps.
They draw on `knowledge.py`, which is learned from a sample of all traces, and on
`episode_context.py`. An episode's "own trace" is the one that its task was cut from.
"""
