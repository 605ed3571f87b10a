"""Find, in all that a failed command printed, the lines that say what went wrong."""

import re

_MOST_LINES = 3
_LINE_CHARACTERS = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# In order of trust. pytest's report beats an exception that some passing test logged.
_CAUSES = (
    re.compile(r"(FAILED|ERROR) \S+( - .+)?|E {3}\s*([\w.]*(Error|Exception)\b|assert ).*"),
    re.compile(r"(Uncaught )?[\w.]*(Error|Exception)( \[\w+\])?(: .*)?"),  # Python and Node
    re.compile(r"(panic: |thread .* panicked|--- FAIL: |not ok ).*"),  # Go, Rust and TAP
    re.compile(r"(\S+ )?(fatal )?error(\[\w+\]| TS\d+)?: .*"),  # compilers
)
_SAYS_NOTHING = re.compile(
    r"[\W_]*|Node\.js v\d.*|at .*(:\d+:\d+|<anonymous>)\)?( \{)?|npm (error|ERR!|notice).*"
    r"|(code|errno|syscall|requireStack|generatedMessage|operator|diff): .*"
)


def cause_in(output: str) -> str:
    """One line of text. Where no error is recognised, it has the last lines that say anything."""
    lines = [line.strip() for line in _COLOUR.sub("", output).splitlines()]
    telling = [line for line in lines if not _SAYS_NOTHING.fullmatch(line)]
    chosen = telling or [line for line in lines if line]
    if errors := _errors(telling):
        # The error may be one that was only logged, so the last word is given too.
        first_and_last = [errors[0], errors[-1]]
        chosen = list(dict.fromkeys([*first_and_last, telling[-1]]))
    return " | ".join(line[:_LINE_CHARACTERS] for line in chosen[-_MOST_LINES:])


def excerpt(output: str, most: int) -> str:
    """The end of the output, after its cause if that came earlier."""
    if len(output) <= most:
        return output
    cause, end = cause_in(output), output[-most:]
    if cause.partition(" | ")[0] in end:
        return end
    return f"{cause}\n…\n{output[len(cause) + 3 - most :]}"


def _errors(lines: list[str]) -> list[str]:
    for pattern in _CAUSES:
        if found := [line for line in lines if pattern.fullmatch(line[:_LINE_CHARACTERS])]:
            return list(dict.fromkeys(found))
    return []
