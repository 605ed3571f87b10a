"""The root of a call in 0.2.0's shape, which has no argument to name one."""

import os
from pathlib import Path


def default_root() -> Path:
    """`WMO_ROOT`, or else `.wmo`, as on the command line."""
    return Path(os.environ.get("WMO_ROOT") or ".wmo")
