import openai
import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from endpoint import Raw
from vendors import CACHED, KEY, Turn, error, full_conversation, require_fit
from wmo_core import ChatRequest, Context, Http, Message, Provider

TURN = Turn("Looking.", [("find", {"q": 1}), ("find", {})], "Hmm.")
HI = [{"role": "user", "content": "Hi"}]
STRICT = {"_strict_response_validation": True, "max_retries": 0}


def test_the_official_sdk_works_against_the_stand_in(vendors):
    vendors.script = lambda body: TURN
    with openai.OpenAI(**STRICT) as client:
        completion = client.chat.completions.create(model="m", messages=HI)
        assert len(completion.choices[0].message.tool_calls) == 2
        assert completion.usage.prompt_tokens_details.cached_tokens == CACHED
        response = client.responses.create(model="m", input="Hi")
        assert response.output_text == "Looking." and response.output[2].name == "find"
        vectors = client.embeddings.create(model="m", input=["ab"], encoding_format="float")
        assert vectors.data[0].embedding == [2, 2, 2]
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").responses.create(model="m", input="Hi")


def test_azure_is_called_where_its_sdk_calls_it(vendors, monkeypatch):
    with openai.OpenAI(base_url=f"{vendors.origin}/openai/v1", **STRICT) as client:
        client.chat.completions.create(model="mine", messages=HI)
    Context().model("azure:mine").ask("Hi")
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    with openai.AzureOpenAI(**STRICT) as client:
        client.chat.completions.create(model="mine", messages=HI)
    Context().model("azure:mine").ask("Hi")
    assert vendors.paths[0] == vendors.paths[1] != vendors.paths[2] == vendors.paths[3]


def test_azure_takes_an_entra_token_and_never_the_openai_key(vendors, monkeypatch, wmo):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    assert wmo("providers", "verify", "azure:mine").status == 2 and not vendors.requests
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", KEY)
    monkeypatch.setenv("WMO_PROVIDER_AZURE_API", "responses")
    assert wmo("providers", "verify", "azure:mine").status == 0
    assert vendors.paths == ["/openai/v1/responses"]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("openai", CompletionCreateParamsNonStreaming),
        ("openai_responses", ResponseCreateParamsNonStreaming),
    ],
)
def test_requests_fit_the_sdks_types(vendors, name, shape):
    for body in full_conversation(vendors, f"{name}:m"):
        require_fit(body, shape)


@pytest.mark.parametrize(
    ("base", "url"),
    [
        ("", "https://api.openai.com/v1/responses"),
        ("https://eu.api.openai.com/v1/", "https://eu.api.openai.com/v1/responses"),
        ("https://openrouter.ai/api/v1", "https://openrouter.ai/api/v1/chat/completions"),
    ],
)
def test_only_openai_itself_is_assumed_to_speak_responses(monkeypatch, base, url):
    monkeypatch.setenv("OPENAI_BASE_URL", base)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    context, apis = Context(), []
    monkeypatch.setattr(context.service(Http), "provider", apis.append)
    context.create(Provider, "openai:m")
    assert apis[0].url == url
    assert ("OpenAI-Project" in apis[0].headers(b"")) == ("openai.com" in url)


def test_a_reasoning_model_gets_the_limit_under_its_new_name(endpoint):
    refusal = error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    endpoint.script = lambda body: refusal if "max_tokens" in body else "Yes."
    assert Context().model("openai:o3").ask("Hi", max_tokens=99) == "Yes."
    assert endpoint.requests[-1]["max_completion_tokens"] == 99


def test_strict_decoding_is_asked_for_only_where_openai_allows_it(endpoint):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    for one in (schema, schema | {"required": ["a"]}):
        Context().model("openai:m").chat(ChatRequest(messages=HI, response_schema=one))
    assert [b["response_format"]["json_schema"]["strict"] for b in endpoint.requests] == [
        False,
        True,
    ]


def test_reasoning_left_out_of_the_completion_count_is_still_billed(endpoint):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    endpoint.script = lambda body: Raw(
        200, {"choices": [{"message": {"content": "a"}}], "usage": usage}
    )
    assert Context().model("openai:m").chat(ChatRequest(messages=HI)).usage.output_tokens == 105


def test_reasoning_that_an_endpoint_will_not_take_back_is_left_out(vendors):
    refusal = error(400, "Property 'reasoning' is unsupported")
    vendors.script = lambda body: refusal if "Hmm" in str(body) else Turn("Yes.", thought="Hmm.")
    model = Context().model("openai:m")
    said = model.chat(ChatRequest(messages=HI)).message
    again = ChatRequest(messages=[*HI, said, Message(role="user", content="Sure?")])
    assert model.chat(again).message.content == "Yes." and len(vendors.requests) == 3
