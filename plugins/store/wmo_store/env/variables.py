"""The `Variables` service: what untried code inherits, what it is handed, and what it is not."""

import os
import re

from wmo_core import Context, UsageError
from wmo_store.env.sources import saved_sources

# An installed provider or backend adds its own name to these.
_VENDORS = """
    AI21 ANTHROPIC AWS AZURE BEDROCK CEREBRAS CLAUDE CO CODEX COHERE DASHSCOPE DASK DAYTONA
    DEEPINFRA DEEPSEEK E2B EVO_SANDBOX FIREWORKS GEMINI GOOGLE GROQ HF HUGGINGFACE HUGGINGFACEHUB
    HUGGING_FACE LITELLM MISTRAL MODAL MOONSHOT NVIDIA OPENAI OPENROUTER PERPLEXITY REPLICATE
    SAMBANOVA TINKER TOGETHER TOGETHERAI VOYAGE WMO XAI
"""
_SECRET = r"(\w+_)?(KEY|APIKEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|HEADERS)(_ID|_FILE|_BEDROCK)?"
_ALWAYS = r"WMO_(PROVIDER|BACKEND)_\w+|SSH_AUTH_SOCK|AWS_CONTAINER_\w+|AZURE_CLIENT_CERTIFICATE_\w+"
# These would point a command at the user's own repository, root or result, and not at its checkout.
_MISLEADING = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)|OLDPWD|EVO_SERVER|WMO_ROOT"
    r"|(EVO|WMO)_(RESULT_PATH|TRACES_DIR|EXPERIMENT_ID|ATTEMPT|WORKTREE|CHECKPOINT_DIR)"
)
_SHORTEST_SECRET = 8  # masking a value such as "1" would only garble the text


class LoadedVariables:
    def __init__(self, context: Context) -> None:
        self._context = context
        vendors = _VENDORS.split()
        for kind in ("provider", "backend"):
            for _, component in context.registry.components(kind):
                vendors.append(re.sub(r"\W", "_", component.name).upper())
        self._key = re.compile(f"({'|'.join(vendors)})_{_SECRET}|{_ALWAYS}")

    def loaded(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for source in saved_sources(self._context):
            try:
                variables |= source.read()
            except UsageError as error:
                raise UsageError(
                    f"{error}\nIt was loaded with wmo env load; wmo env clear forgets it."
                ) from error
        return variables

    def inherited(self) -> dict[str, str]:
        return {
            name: value
            for name, value in os.environ.items()
            if not self._key.fullmatch(name) and not _MISLEADING.fullmatch(name)
        }

    def withheld(self) -> list[str]:
        return sorted(self._keys().keys() - self.loaded().keys())

    def mask(self, text: str) -> str:
        secrets = [*self._keys().items(), *self.loaded().items()]
        # The longest first, since one value may hold another.
        for name, value in sorted(secrets, key=lambda secret: -len(secret[1])):
            if len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, f"[{name}]")
        return text

    def _keys(self) -> dict[str, str]:
        return {name: os.environ[name] for name in os.environ if self._key.fullmatch(name)}
