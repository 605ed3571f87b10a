"""Time a command from the shell that starts it, on whichever machine that is.

The time of the trip to a remote machine is left out, and nothing need be installed there.
"""

import re
import secrets
import shlex
from dataclasses import replace

from wmo_core import CandidateError, Finished, Timing

# bash counts milliseconds. Only its own report is captured: 3 and 4 are the command's streams.
_WITH_BASH = """\
TIMEFORMAT='%3R %3U %3S'
exec 3>&1 4>&2
took=$( { time /bin/sh -c "$1" >&3 2>&4 3>&- 4>&-; } 2>&1 ) || exit
printf '\\n%s 0 %s\\n' "$2" "$took" >&2
"""
# Any other shell counts CPU time in ticks of 10 ms. The second line of `times` is its children's.
_WITHOUT_BASH = """\
start=$(date +%s.%N)
/bin/sh -c "$1" || exit
times > "$3"
end=$(date +%s.%N)
{ read -r own; read -r children; } < "$3"
printf '\\n%s %s %s %s\\n' "$2" "$start" "$end" "$children" >&2
"""
_SECONDS = re.compile(r"(?:(?P<minutes>\d+)m)?(?P<seconds>\d+[.,]\d+|0)s?")


class Stopwatch:
    """For one run. `folder` is a place outside the checkout for its files."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._mark = f"wmo-timed-{secrets.token_hex(8)}"

    def around(self, command: str) -> str:
        """A script that runs the command, and has its exit status.

        The command stands unquoted in a here-document, so that its placeholders can be filled.
        """
        file, times = (shlex.quote(f"{self._folder}/{name}") for name in ("command", "times"))
        arguments = f'sh "$(cat {file})" {self._mark} {times}'
        return "\n".join(
            [
                f"cat > {file} <<'{self._mark}' || exit",
                command,
                self._mark,
                "if command -v bash >/dev/null; then",
                f"exec bash -p -c {shlex.quote(_WITH_BASH)} {arguments}",  # -p: no start-up file
                "fi",
                f"exec /bin/sh -c {shlex.quote(_WITHOUT_BASH)} {arguments}",
            ]
        )

    def read(self, done: Finished, seconds_seen_from_here: float) -> tuple[Finished, Timing]:
        """The command's own output, and its time."""
        reports = list(re.finditer(rf"\n{self._mark} (.*)\n?", done.stderr))
        words = reports[0][1].split() if len(reports) == 1 else []
        if len(words) != 4:
            raise CandidateError("the shell's report of the benchmark's time is missing or doubled")
        start, end, user, system = map(_seconds, words)
        if user is None or system is None:
            raise CandidateError(f"the shell gave no CPU time, but {reports[0][1]!r:.80}")
        # An old `date` has no %N.
        wall = seconds_seen_from_here if start is None or end is None else end - start
        own = done.stderr[: reports[0].start()] + done.stderr[reports[0].end() :]
        return replace(done, stderr=own), Timing(wall=round(wall, 6), cpu=round(user + system, 6))


def _seconds(word: str) -> float | None:
    """From `1.25`, `1,25` or `0m1.250000s`."""
    match = _SECONDS.fullmatch(word)
    if not match:
        return None
    return 60 * int(match["minutes"] or 0) + float(match["seconds"].replace(",", "."))
