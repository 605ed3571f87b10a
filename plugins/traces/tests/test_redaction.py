"""Secrets are masked on the way in, and replay still works."""

import json
from pathlib import Path

import pytest

# Built from parts, so that no secret scanner takes this file for a leak.
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PEM = "-----BEGIN {0}-----\n" + f"{BODY}\n" * 3 + "-----END {0}-----"


def ingest(wmo, arguments, content, *flags):
    messages = [
        {"role": "system", "content": content},
        {"role": "user", "content": content},
        {"role": "assistant", "tool_calls": [{"id": "1", "name": "a", "arguments": arguments}]},
        {"role": "tool", "tool_call_id": "1", "content": content},
    ]
    Path("log").write_text(json.dumps({"messages": messages}))
    ran = wmo("ingest", "log", "-o", "out", "--json", *flags)
    return ran.json["redacted"], Path("out").read_text()


@pytest.mark.parametrize(
    "text",
    [
        *(f"use {prefix}{BODY} now" for prefix in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-", "hf_")),
        json.dumps({"file": f"keys\nAIza{BODY[:35]}"}),
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"Authorization: Bearer {BODY}",
        f"Authorization: token {BODY}",
        f"BEARER {BODY}",
        f"deploy --api-key {BODY}",
        f"my API key is {BODY}",
        f"<api_key>{BODY}</api_key>",
        f"github_token  =  '{BODY}'",
        f"ACME_KEY={BODY}",
        f"\x1b[32msk-{BODY}",
        f"export ACME_TOKEN={BODY}",
        json.dumps(json.dumps({"apiKey": BODY})),
        f"postgres://ada:{BODY}@db/shop",
        PEM.format("RSA PRIVATE KEY"),
    ],
)
def test_a_secret_is_masked_everywhere_and_counted_once(wmo, text):
    count, out = ingest(wmo, {"text": text}, text)
    assert count == 1 and BODY[:20] not in out


@pytest.mark.parametrize(
    "text",
    [
        f"task-{BODY}",
        "sk-learn-compatible-estimator-api",
        "api_key = os.environ.get_or_default",
        f'{{"next_page_token": "{BODY}"}}',
        f"NEXT_PAGE_TOKEN={BODY}",
        "Basic economy_2024_fare_class",
        "secret = base64.urlsafe_b64decode(text)",
        "api_key=settings.OPENAI_API_KEY_V2",
        "password=/run/secrets/db_password1",
        "xai-grok-2-vision-1212-latest",
        "ASIAPACIFICREGION2024X",
        "http://localhost:8080?email=ada@example.com",
    ],
)
def test_what_only_looks_like_a_secret_is_left(wmo, text):
    count, out = ingest(wmo, {}, text)
    assert count == 0 and json.loads(out)["task"] == text


def test_equal_values_get_equal_masks_even_without_their_label(wmo):
    _, out = ingest(wmo, {"t": BODY, "api_key": BODY[::-1]}, json.dumps({"access_token": BODY}))
    (step,) = json.loads(out)["steps"]
    arguments = step["action"]["arguments"]

    assert json.loads(step["observation"]["content"])["access_token"] == arguments["t"] != BODY
    assert arguments["api_key"] not in (arguments["t"], BODY[::-1])


def test_a_token_that_one_trace_labels_is_masked_in_the_others(wmo):
    texts = f"before {BODY}", f"api_key={BODY}", f"after {BODY}"
    Path("log").write_text(json.dumps([[{"role": "user", "content": text}] for text in texts]))
    wmo("ingest", "log", "-o", "out")

    tasks = [json.loads(line)["task"] for line in Path("out").read_text().splitlines()]
    assert len(tasks) == 3 and len({task[-23:] for task in tasks}) == 1 and BODY not in tasks[0]


def test_a_users_pattern_masks_all_of_its_match_or_its_secret_group(wmo):
    flags = "--redact", r"(4111|5500)\d{4}", "--redact", r"pin (?P<secret>\w+)"
    count, out = ingest(wmo, {"card": 41119876}, "card 41119876 pin zebra", *flags)

    assert count == 2 and "9876" not in out and "zebra" not in out
    assert "pin [REDACTED:" in out


def test_masking_can_be_switched_off_by_flag_or_setting(wmo):
    assert BODY in ingest(wmo, {}, f"sk-{BODY}", "--no-redact")[1]
    Path("wmo.toml").write_text("[service.ingest]\nredact = false\n")
    assert BODY in ingest(wmo, {}, f"sk-{BODY}")[1]


def test_a_mask_is_never_masked_again(wmo):
    _, out = ingest(wmo, {}, f"sk-{BODY}")
    wmo("ingest", "out", "-o", "again", "--redact", "REDACTED")
    assert Path("again").read_text() == out
