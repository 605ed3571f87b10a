"""Who owns a failed response: the user, the candidate or the infrastructure."""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from wmo_core import (
    CandidateError,
    ChatRequest,
    InfrastructureError,
    NoNativeToolsError,
    UsageError,
    WmoError,
)

# Vendors use one status for many causes, so the cause is read from the body.
NO_MONEY = (
    r"insufficient[_ ](quota|credits|balance|funds)|credit balance|billing_(error|hard|not_active)"
    r"|specified \w* ?API usage limits|spend_limit"
)
WRONG_KEY = (
    r"api[_ ]key[_ ](is )?(not valid|invalid)|(invalid|incorrect)[_ ]api[_ ]key|valid api key"
)
NO_MODEL = r"model_not_found|model identifier is invalid|not a valid model|on-demand throughput"
TOO_LONG = (
    r"context[_ ](length|size|window|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum (prompt|model) length|request[_ ]too[_ ]large|input token count|string_above_max"
)
FILTERED = (
    r"content[_ ](filter|policy|management)|invalid_prompt|bio_policy|policy_violation|\bflagged\b"
)
NO_TOOLS = (
    r"(not|n't) support (tool|function)|support tool use|enable-auto-tool-choice|--jinja"
    r"|(tools?|tool use|(tool|function) calling)\W+(is |are )?(not |un)supported"
    r"|(unsupported|unknown|unrecognized) (param|field|request arg)[^.]{0,24}\btools\b"
)
BROKEN_CALL = r"tool_use_failed|(failed to parse|error parsing) tool call"
CUT_OFF = r"output limit was reached"
TRANSIENT = (408, 409, 424, 425, 429)
THROTTLED = (429, 529)
LONGEST_BODY, LONGEST_MESSAGE = 20_000, 300


@dataclass(frozen=True)
class Failure:
    """A response that is no reply. `message` is for people, and `body` for patterns."""

    status: int
    message: str
    body: str = ""
    retry_after: float | None = None

    @classmethod
    def of(
        cls, response: httpx.Response, content: bytes, answer: Any, secrets: list[str]
    ) -> "Failure":
        """`answer` is the JSON in `content`, or None if that is something else."""
        status = response.status_code
        text = content[:LONGEST_BODY].decode(errors="replace")
        if answer is not None:
            body = redacted(json.dumps(answer, ensure_ascii=False)[:LONGEST_BODY], secrets)
            message = _message(answer) or body
            code = re.search(r'"code": "?([45]\d\d)\b', body)
            if code and response.is_success:
                status = int(code[1])  # a gateway that had begun its answer when the model failed
        elif text.lstrip().startswith("<"):
            body, message = "", _describe_page(text)
        else:
            body = redacted(text, secrets)
            message = body.strip() or "an empty body"
        one_line = " ".join(redacted(message, secrets).split())
        message = one_line[:LONGEST_MESSAGE].rstrip(".")
        return cls(status, message, body, retry_after(response.headers, time.time()))

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.body, re.IGNORECASE) is not None


def as_error(failure: Failure, url: str, credentials: str, request: ChatRequest) -> WmoError:
    """The error to raise. Its kind says who owns the failure, and the first match decides."""
    status = failure.status
    said = f"{url} answered {status}: {failure.message}."
    if status == 402 or failure.says(NO_MONEY):
        return UsageError(f"{said}\nThe account is out of credit. Add some, or use another key.")
    if status == 429 and failure.says(r"request too large"):
        return InfrastructureError(f"{said}\nRaise the account's rate limit.", retry=False)
    if status in THROTTLED:
        return InfrastructureError(said, retry_after=failure.retry_after or 0.0)
    if status == 413 or failure.says(TOO_LONG):
        return CandidateError(f"the prompt is too long for the model: {failure.message}.")
    if 400 <= status < 500 and failure.says(FILTERED):
        return CandidateError(f"a content filter refused the prompt: {failure.message}.")
    if request.tools and failure.says(NO_TOOLS):
        return NoNativeToolsError(said)
    if failure.says(CUT_OFF):
        return CandidateError(f"the reply reached its limit of {request.max_tokens} tokens.")
    if failure.says(BROKEN_CALL):
        return CandidateError(f"the model wrote a broken tool call: {failure.message}.")
    if status in (401, 403) or failure.says(WRONG_KEY):
        return UsageError(f"{said}\nCheck {credentials}, and that it may use this model.")
    if status in (404, 405) or 300 <= status < 400 or failure.says(NO_MODEL):
        return UsageError(f"{said}\nCheck the model's name and the base URL.")
    transient = status in TRANSIENT or status < 300 or (status >= 500 and status != 501)
    return InfrastructureError(said, retry=transient, retry_after=failure.retry_after)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """Seconds to wait. `Retry-After` holds seconds or a date; OpenAI also sends milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(mktime_tz(date) - now, 0.0) if date else None


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Endpoints quote a wrong key back, whole or with its middle starred out."""
    for secret in secrets:
        if len(secret) >= 6:  # a shorter one is a placeholder, and may be a part of any word
            text = text.replace(secret, "[key]")
    return re.sub(r"\b[\w-]{1,16}\*{4,}\w{0,8}", "[key]", text)


def _describe_page(html: str) -> str:
    title = re.search(r"<title>([^<]*)", html, re.IGNORECASE)
    return f'an HTML page titled "{title[1].strip()}"' if title else "an HTML page"


def _message(answer: Any) -> str:
    """The text in an error's JSON, wherever a vendor nests it."""
    if isinstance(answer, list) and answer:
        return _message(answer[0])
    if isinstance(answer, dict):
        fields = ("error", "message", "Message", "detail")
        return next((_message(answer[name]) for name in fields if answer.get(name)), "")
    return answer if isinstance(answer, str) else ""
