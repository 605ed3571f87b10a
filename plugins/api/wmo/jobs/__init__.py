"""The commands as functions. Each takes its command's flags as keywords, and prints only progress.

A plugin is imported when its function is called, so each needs only what its command needs.
"""

from wmo.jobs.auditing import audit, label
from wmo.jobs.measuring import build, run
from wmo.jobs.searching import compare, optimize_agent, optimize_harness, optimize_repo

__all__ = [
    "audit",
    "build",
    "compare",
    "label",
    "optimize_agent",
    "optimize_harness",
    "optimize_repo",
    "run",
]
