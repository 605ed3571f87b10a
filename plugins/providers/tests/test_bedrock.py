import json
import sys

import pytest
from botocore.exceptions import ClientError
from botocore.session import Session
from botocore.validate import validate_parameters

from endpoint import Raw
from vendors import CACHED, KEY, Turn, full_conversation
from wmo_core import Context, UsageError

MODEL = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-v1:0"
HI = [{"role": "user", "content": [{"text": "Hi"}]}]


def test_the_official_sdk_works_against_the_stand_in_at_the_same_path(vendors):
    vendors.script = lambda body: Turn("Looking.", [("find", {"q": 1})], "Hmm.")
    reply = Session().create_client("bedrock-runtime").converse(modelId=MODEL, messages=HI)
    thought, _, use = reply["output"]["message"]["content"]
    assert thought["reasoningContent"]["reasoningText"]["text"] == "Hmm."
    assert (use["toolUse"]["input"], reply["usage"]["cacheReadInputTokens"]) == ({"q": 1}, CACHED)
    Context().model(f"bedrock:{MODEL}").ask("Hi")
    assert vendors.paths[0] == vendors.paths[1]
    wrong = Session().create_client(
        "bedrock-runtime", aws_access_key_id="A", aws_secret_access_key="B"
    )
    with pytest.raises(ClientError, match="UnrecognizedClient"):
        wrong.converse(modelId=MODEL, messages=HI)


def test_requests_fit_the_sdks_types(vendors):
    shape = Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
    for body in full_conversation(vendors, f"bedrock:{MODEL}"):
        validate_parameters(body | {"modelId": MODEL}, shape)
        assert json.dumps(body).count("cachePoint") == 2


def test_a_model_with_no_cache_or_system_prompt_still_answers(vendors):
    def script(body):
        if "cachePoint" in json.dumps(body):
            return Raw(403, {"message": "Your request did not allow prompt caching."})
        refusal = Raw(400, {"message": "This model doesn't support system messages."})
        return refusal if "system" in body else Turn(body["messages"][0]["content"][0]["text"])

    vendors.script = script
    assert Context().model(f"bedrock:{MODEL}").ask("Hi", system="Be brief.") == "Be brief."


def test_a_profile_gives_the_region_and_the_credentials(vendors, monkeypatch, tmp_path):
    for name in ("AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "work")
    with pytest.raises(UsageError, match="work"):
        Context().model("bedrock:m")
    (tmp_path / "aws-config").write_text(
        f"[profile work]\nregion=eu-west-3\naws_access_key_id=A\naws_secret_access_key={KEY}\n"
    )
    Context().model("bedrock:m").ask("Hi")
    assert "/eu-west-3/" in vendors.headers[0]["Authorization"]


def test_an_api_key_needs_no_botocore(vendors, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    with pytest.raises(UsageError, match="botocore"):
        Context().model("bedrock:m")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    assert Context().model("bedrock:m").ask("Hi") == "Hello."
