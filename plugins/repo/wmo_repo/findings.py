"""What breaking the targets has shown, and how to tell the user."""

from pydantic import BaseModel

from wmo_core import UsageError
from wmo_repo.repository import some


class OtherCopy(BaseModel):
    """A command that uses some targets, and does not notice when the checkout's are broken."""

    command: str
    is_gate: bool
    targets: list[str]
    sign: str

    def sentence(self) -> str:
        if self.is_gate:
            who = f"The gate `{self.command}` tests another copy: it passes"
        else:
            who = "The benchmark measures another copy: it scores the same"
        return (
            f"{who} with {some(self.targets)} broken on purpose, though it {self.sign}.\n"
            "Have it use its checkout: write paths from the working folder or with {worktree}, "
            "and install a package with pip install -e or in --setup."
        )


class Findings(BaseModel):
    """`unnoticed` targets can be broken with no change of score, and `ungated` ones pass the gates.

    `reads_both` has the gates that fail with a target broken, and load the user's copy of it too.
    `reads_targets` is None if the benchmark could not be tried.
    """

    reads_targets: bool | None = None
    unnoticed: list[str] = []
    ungated: list[str] = []
    other_copies: list[OtherCopy] = []
    reads_both: list[OtherCopy] = []

    def refuse_other_copies(self) -> None:
        if self.other_copies:
            sentences = "\n".join(copy.sentence() for copy in self.other_copies)
            raise UsageError(f"no verdict could be trusted. {sentences}")

    def warnings(self) -> list[str]:
        warnings = []
        if self.unnoticed:
            warnings.append(
                f"Breaking {some(self.unnoticed)} did not change the score, so no change there can "
                "be shown to help. Either the benchmark does not use it, or it reads another copy, "
                "such as an installed package or an absolute path: use {target} or {worktree}."
            )
        if self.ungated:
            warnings.append(
                f"Every gate passes with {some(self.ungated)} broken on purpose, so a wrong change "
                "there can still win. Add a --gate that tests it in the checkout."
            )
        for gate in self.reads_both:
            warnings.append(
                f"The gate `{gate.command}` {gate.sign} as well as the checkout's copy. Make sure "
                "that its tests are of the checkout's."
            )
        return warnings
