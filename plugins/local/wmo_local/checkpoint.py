"""A model's published files, in a folder of the user's or fetched from Hugging Face."""

import fnmatch
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core import InfrastructureError, Json, UsageError, describe, parse, read_text

EXAMPLE = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
_INDEX = "model.safetensors.index.json"
# The weights come last, so that a download that breaks off never looks complete.
_PUBLISHED = ["*config.json", "tokenizer.json", "chat_template.jinja", _INDEX, "model*.safetensors"]


class ModelShape(BaseModel):
    """What `config.json` says of a Llama-shaped decoder."""

    num_hidden_layers: int = Field(gt=0)
    num_attention_heads: int = Field(gt=0)
    num_key_value_heads: int | None = None
    hidden_size: int
    head_dim: int | None = None
    max_position_embeddings: int
    sliding_window: int | None = None
    use_sliding_window: bool = True
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000
    rope_scaling: Json | None = None
    rope_parameters: Json | None = None
    eos_token_id: int | list[int] | None = None

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def shared_heads(self) -> int:
        """The heads that have keys and values, each shared by a group of the others."""
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def token_bytes(self) -> int:
        """The size of one token's keys and values."""
        return 2 * 4 * self.head_size * self.shared_heads * self.num_hidden_layers

    @property
    def context(self) -> int:
        """Within its sliding window, a model attends to everything, as this decoder does."""
        window = self.sliding_window if self.use_sliding_window else None
        return min(self.max_position_embeddings, window or self.max_position_embeddings)

    @property
    def rope(self) -> Json:
        """How positions are encoded, whichever version of Transformers wrote it down."""
        given = self.rope_parameters or self.rope_scaling or {}
        return {"rope_theta": self.rope_theta, "rope_type": given.get("type", "default"), **given}


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @cached_property
    def shape(self) -> ModelShape:
        """The decoder's shape, or a `UsageError` if it is not one that can run here."""
        config = self.json("config.json")
        if (family := config.get("model_type")) not in FAMILIES:
            raise self._unsupported(f"the architecture {family}")
        shape = parse(ModelShape, config, str(self.folder / "config.json"))
        if config.get("quantization_config"):
            raise self._unsupported("weights that are already quantized")
        if shape.rope["rope_type"] not in ("default", "llama3"):
            raise self._unsupported(f"{shape.rope['rope_type']} position scaling")
        return shape

    @property
    def weights(self) -> list[Path]:
        shards = set(self.json(_INDEX).get("weight_map", {}).values()) or {"model.safetensors"}
        return [self.folder / name for name in sorted(shards)]

    @property
    def missing(self) -> list[str]:
        needed = ["config.json", "tokenizer.json", "tokenizer_config.json"]
        paths = [self.folder / name for name in needed] + self.weights
        return [path.name for path in paths if not path.is_file()]

    def json(self, name: str) -> Json:
        """The object in one of the files, or an empty one if there is no such file."""
        path = self.folder / name
        try:
            value = json.loads(read_text(path)) if path.is_file() else {}
        except ValueError as error:
            raise damaged(path, error) from error
        if not isinstance(value, dict):
            raise damaged(path, ValueError("not a JSON object"))
        return value

    def _unsupported(self, what: str) -> UsageError:
        return UsageError(
            f"{self.name} has {what}, which local: cannot run. Choose a plain model of the "
            f"families {', '.join(FAMILIES)}, or serve this one and use openai:MODEL."
        )


def damaged(path: Path, error: Exception) -> UsageError:
    return UsageError(f"{path} is damaged ({describe(error):.120}). Delete it and fetch it again.")


def locate(name: str, say: Callable[[str], None]) -> Checkpoint:
    """The model in the folder `name`, or else the one of that name on Hugging Face."""
    if not name:
        raise UsageError(f"local needs a model or a folder. Write, for example, {EXAMPLE}.")
    if (folder := Path(name).expanduser()).is_dir():
        checkpoint = Checkpoint(name, folder.resolve())
    elif re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", name) and not folder.exists():
        checkpoint = _cached(name) or _download(name, say)
    else:
        raise UsageError(f"{name} is not a folder. Name a model's folder, or write {EXAMPLE}.")
    if missing := checkpoint.missing:
        raise UsageError(
            f"{name} has no {missing[0]}. Choose a chat model in the safetensors format, "
            f"such as {EXAMPLE}."
        )
    return checkpoint


def _cached(name: str) -> Checkpoint | None:
    """Asking the cache first makes a start quick, possible offline, and the same every time."""
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:
        return None
    found = Checkpoint(name, Path(config).parent) if isinstance(config, str) else None
    return found if found and not found.missing else None


def _download(name: str, say: Callable[[str], None]) -> Checkpoint:
    import huggingface_hub as hub

    try:
        # A download retries an unreachable hub for half a minute, aloud. This call fails at once.
        url = hub.hf_hub_url(name, "config.json")
        hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        # The configuration comes first, so that gigabytes are not fetched only to be refused.
        checkpoint = Checkpoint(name, Path(hub.hf_hub_download(name, "config.json")).parent)
        _ = checkpoint.shape
        say(f"Downloading {name} from Hugging Face, once.")
        # `snapshot_download` would ask for the repository's tree, which a mirror may not serve.
        files = [file.rfilename for file in hub.model_info(name).siblings or []]
        commit = checkpoint.folder.name
        for pattern in _PUBLISHED:
            for file in fnmatch.filter(files, pattern):
                hub.hf_hub_download(name, file, revision=commit)
        return checkpoint
    except UsageError:
        raise
    except Exception as error:  # the client's errors share no base, and change with its version
        raise _explain(name, error) from error


def _explain(name: str, error: Exception) -> UsageError | InfrastructureError:
    from huggingface_hub.errors import HFValidationError

    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404) or isinstance(error, HFValidationError):
        return UsageError(
            f"{name} is neither a folder nor an open model on Hugging Face. Check the name, "
            "or set HF_TOKEN if the model is private or gated."
        )
    if isinstance(error, OSError) and error.filename:
        return UsageError(f"cannot save {name}: {error.strerror}. Set HF_HOME to another folder.")
    return InfrastructureError(
        f"cannot download {name} from Hugging Face ({describe(error):.100}). "
        "Check the connection, or name a folder that holds the model: local:FOLDER.",
        retry=False,
    )
