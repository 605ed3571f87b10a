"""What was read and what was skipped, and why."""

from collections import Counter
from dataclasses import dataclass, field

from wmo_core import Context, Json, UsageError

_MOST_SHOWN = 100


@dataclass
class Tally:
    """`place` is the file and line that were read last."""

    context: Context
    strict: bool
    place: str = ""
    files: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    totals: Counter[str] = field(default_factory=Counter)

    def skip(self, place: str, reason: str) -> None:
        reason = reason.removesuffix(".")
        if self.strict:
            raise UsageError(f"{place}: {reason}. Mend it, or leave out --strict to skip it.")
        self.totals["skipped"] += 1
        if reason in self.reasons or len(self.reasons) < _MOST_SHOWN:
            self.reasons[reason] += 1
        if self.totals["skipped"] <= _MOST_SHOWN or self.context.debug:
            self.context.say(f"skipped {place}: {reason}")
        elif self.totals["skipped"] == _MOST_SHOWN + 1:
            self.context.say("Further skips are only counted; --debug lists them all.")

    def counts(self) -> Json:
        names = ("traces", "steps", "skipped", "duplicates", "unanswered", "cut", "redacted")
        return {name: self.totals[name] for name in names} | {"files": dict(self.files)}

    def summary(self) -> str:
        totals, formats = self.totals, ", ".join(sorted(self.files))
        lines = [
            f"Read {_some(totals['traces'], 'trace')} with {_some(totals['steps'], 'step')} "
            f"from {_some(self.files.total(), 'file')} ({formats})."
        ]
        for name, noun, sentence in (
            ("duplicates", "trace", "Counted once: {} that another repeats."),
            ("unanswered", "call", "Not steps: {} with no result."),
            ("cut", "step", "Never replayed: {} cut short by a length cap."),
            ("redacted", "secret", "Masked {}."),
            ("skipped", "part", "Skipped {}:"),
        ):
            if totals[name]:
                lines.append(sentence.format(_some(totals[name], noun)))
        common = self.reasons.most_common(5)
        lines += [f"  {count:,}  {reason}" for reason, count in common]
        if others := totals["skipped"] - sum(count for _, count in common):
            lines.append(f"  {others:,}  for other reasons")
        return "\n".join(lines)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
