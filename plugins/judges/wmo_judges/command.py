"""Ask any program: it reads the task and the episode, and prints a score or sets its status."""

import json
from contextlib import suppress
from tempfile import NamedTemporaryFile

from pydantic import BaseModel, Field

from wmo_core import ChildProcess, Context, Episode, Finished, Task, UsageError, Variables, Verdict
from wmo_judges.outputs import show

FORMAT = 1
KEPT_BYTES = 1 << 20
CANNOT_START = (126, 127)
# Our end of stdin closes however wmo ends, and the command's process group then ends too.
_TETHERED = 'exec 3<&0; (read _ <&3; kill -9 0) >&- 2>&- & exec /bin/sh -c "$1" <"$2" 3<&-'


class CommandJudge:
    class Options(BaseModel):
        command: str = ""
        timeout: float = Field(default=60, gt=0, allow_inf_nan=False)

    def __init__(self, context: Context) -> None:
        self._command = (context.arg or context.options.command).strip()
        if not self._command:
            raise UsageError('the judge command needs a program. Write "command:./judge.sh".')
        self._timeout = context.options.timeout
        self._variables = context.service(Variables)

    def judge(self, task: Task, episode: Episode) -> Verdict:
        case = {"task": task.model_dump(mode="json"), "episode": episode.model_dump(mode="json")}
        done = self._run(json.dumps({"format": FORMAT, **case}) + "\n")
        if done.exit_status is None:
            reason = f"the command ran for over {self._timeout:g} s. Raise [judge.command] timeout."
            return Verdict(score=None, reason=reason)
        if done.exit_status in CANNOT_START:
            raise UsageError(
                f"the judge's command cannot start: {_last_line(done.stderr)}. "
                "Check its path, and that it is executable."
            )
        return verdict_in(done)

    def _run(self, stdin: str) -> Finished:
        with NamedTemporaryFile() as given:
            given.write(stdin.encode())
            given.flush()
            command = ["/bin/sh", "-c", _TETHERED, "sh", self._command, given.name]
            env = self._variables.inherited() | self._variables.loaded()
            with ChildProcess(command, env=env, output_bytes=KEPT_BYTES) as child:
                done = child.wait(self._timeout)
        return Finished(done.exit_status, self._cleaned(done.stdout), self._cleaned(done.stderr))

    def _cleaned(self, output: str) -> str:
        """The output with no byte-order mark and no keys."""
        return self._variables.mask(output.removeprefix("\ufeff"))


def verdict_in(done: Finished) -> Verdict:
    """A crash must not look like a failed episode, nor unreadable output like a pass."""
    printed, complaint = done.stdout.strip(), _last_line(done.stderr)
    if not printed and done.exit_status == 0:
        return Verdict(score=1.0, reason="the command succeeded")
    if not printed and done.exit_status == 1 and not complaint:
        return Verdict(score=0.0, reason="the command exited with status 1")
    if done.exit_status != 0:
        said = show(complaint or _last_line(printed))
        reason = f"the command exited with status {done.exit_status}: {said}"
        return Verdict(score=None, reason=reason)
    for text in (printed, _last_line(printed)):
        with suppress(ValueError):
            return _verdict_of(json.loads(text))
    reason = (
        f"the command's last line is {show(_last_line(printed))}. "
        'Print a number from 0 to 1, or {"score": …, "reason": …}.'
    )
    return Verdict(score=None, reason=reason)


def _verdict_of(printed: object) -> Verdict:
    """Beside a score, a program may print keys for other readers. They get only a warning."""
    if not isinstance(printed, dict):
        return Verdict.model_validate({"score": printed})
    if "score" not in printed:
        return Verdict.from_answer(printed)
    if isinstance(printed["score"], bool):
        printed["score"] = float(printed["score"])
    return Verdict.from_answer(Verdict.model_validate(printed))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
