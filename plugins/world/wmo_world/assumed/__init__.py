"""The `assumed` rung: a likely answer where no exact one exists. It names what it guessed.

`episode.py` decides how a call is answered, and each other module is one of its ways.
"""
