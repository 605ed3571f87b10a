"""What breaking the targets has shown, and how to tell the user."""

import re

from pydantic import BaseModel

from wmo_core import UsageError
from wmo_repo.repository import some

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


def hides_failure(command: str) -> bool:
    """`pytest | tail` exits with the status of `tail`."""
    return "pipefail" not in command and bool(_PIPE.search(_QUOTED.sub("", command)))


class OtherCopy(BaseModel):
    """A command that uses some targets, and does not notice when the checkout's are broken.

    `link` is the linked path that holds the copy, if one does.
    """

    command: str
    is_gate: bool
    targets: list[str]
    sign: str
    link: str = ""

    def sentence(self) -> str:
        if self.is_gate:
            who = f"The gate `{self.command}` tests another copy: it passes"
        else:
            who = "The benchmark measures another copy: it scores the same"
        if self.link:
            fix = "That is your own build. Drop it from --link, and build it with --setup."
        else:
            fix = (
                "Have it use its checkout: write paths from the working folder or with {worktree}, "
                "and install a package with pip install -e or in --setup."
            )
        return f"{who} with {some(self.targets)} broken on purpose, though it {self.sign}.\n{fix}"


class Findings(BaseModel):
    """`unnoticed` targets can be broken with no change of score, and `ungated` ones pass the gates.

    `reads_both` has the gates that fail with a target broken, and load the user's copy of it too.
    `reads_targets` is None if the benchmark could not be tried.
    """

    reads_targets: bool | None = None
    unnoticed: list[str] = []
    ungated: list[str] = []
    piped_gates: list[str] = []
    other_copies: list[OtherCopy] = []
    reads_both: list[OtherCopy] = []

    def refuse_other_copies(self) -> None:
        if self.other_copies:
            sentences = "\n".join(copy.sentence() for copy in self.other_copies)
            raise UsageError(f"no verdict could be trusted. {sentences}")

    def cautions(self) -> list[str]:
        """The warnings that a verdict must carry too."""
        if not self.ungated:
            return []
        fix = "Add a --gate that tests it in the checkout."
        if self.piped_gates:
            fix = (
                f"The likely cause is the pipe in `{self.piped_gates[0]}`, which exits with the "
                "status of its last command. Drop the pipe."
            )
        return [
            f"Every gate passes with {some(self.ungated)} broken on purpose, so a wrong change "
            f"there can still win. {fix}"
        ]

    def warnings(self) -> list[str]:
        warnings = []
        if self.unnoticed:
            warnings.append(
                f"Breaking {some(self.unnoticed)} did not change the score, so no change there can "
                "be shown to help. Either the benchmark does not use it, or it reads another copy, "
                "such as an installed package or an absolute path: use {target} or {worktree}."
            )
        warnings += self.cautions()
        for gate in self.reads_both:
            warnings.append(
                f"The gate `{gate.command}` {gate.sign} as well as the checkout's copy. Make sure "
                "that its tests are of the checkout's."
            )
        return warnings
