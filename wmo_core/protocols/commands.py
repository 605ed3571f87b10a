"""A subcommand of `wmo`. This module stays light, since `wmo --help` imports it."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

N = TypeVar("N", int, float)


@dataclass(frozen=True)
class Report:
    """What a command has to say: `data` under `--json`, and `text` otherwise."""

    data: Any
    text: str = ""
    exit_status: int = 0


class Command(Protocol):
    def configure(self, parser: ArgumentParser) -> None:
        """Add arguments. `--root`, `--json` and `--debug` are there already."""

    def run(self, args: Namespace) -> Report:
        """Do the work. Raise a `WmoError` to fail with a message."""


def positive(number: type[N]) -> Callable[[str], N]:
    """An argparse `type` for a finite number above zero."""

    def convert(text: str) -> N:
        try:
            value = number(text)
            if 0 < value < math.inf:
                return value
        except ValueError:
            pass
        whole = "whole " if number is int else ""
        raise ArgumentTypeError(f'"{text}" is not a {whole}number above zero')

    return convert
