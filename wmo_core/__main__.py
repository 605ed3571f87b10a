"""`python -m wmo_core` is `wmo`."""

from wmo_core.cli import script

script()
