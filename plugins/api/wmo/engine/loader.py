"""Open a world together with the provider that it was built with."""

import tomllib
from pathlib import Path

from wmo.engine.world_model import WorldModel, built_with, folder_of
from wmo.providers import Provider, ProviderConfig, get_provider
from wmo_core import UsageError, parse, read_text

__all__ = ["load_world_model"]


def load_world_model(
    model_dir: str | Path, *, telemetry_root: str | Path | None = None, max_fidelity: bool = False
) -> tuple[WorldModel, Provider | None]:
    """The provider is None if the world was built without a model."""
    folder = folder_of(Path(model_dir))
    config = _config_of(folder)
    provider = get_provider(config) if config else None
    return WorldModel.load(folder, provider), provider


def _config_of(folder: Path) -> ProviderConfig | None:
    if spec := built_with(folder):
        kind, _, model = spec.partition(":")
        return ProviderConfig(kind=kind, model=model)
    if not (path := folder / "config.toml").exists():  # where 0.2.0 names its provider
        return None
    try:
        old = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error
    configs = (parse(ProviderConfig, one, str(path)) for one in old.get("providers", []))
    return next((one for one in configs if one.kind == old.get("serve_provider")), None)
