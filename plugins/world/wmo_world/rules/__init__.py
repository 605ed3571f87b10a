"""The `rule` rung. A rule is a formula for a result, and a guard that says where it holds.

To answer a call, `rung.py` asks `reasoner.py`, which applies the rules of a `rulebook.py`.
To learn them, `learning.py` sorts `examples.py` into topics, and `induction.py` finds each topic's
rules: a formula by `fitting.py`, and a guard by `guards.py`.
"""
