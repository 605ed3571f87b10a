"""Turn safetensors weights into a CTranslate2 model, once, with no torch."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from huggingface_hub import constants
from numpy.typing import NDArray

from wmo_core import UsageError
from wmo_local.checkpoint import Checkpoint, Shape, damaged

FORMAT = 1
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def converted(checkpoint: Checkpoint, precision: str, say: Callable[[str], None]) -> Path:
    """The folder of the converted model. It appears whole, however many processes ask at once."""
    sources = [checkpoint.folder / "config.json", *checkpoint.weights]
    stamp = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in sources]
    key = hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]
    folder = Path(constants.HF_ASSETS_CACHE, "wmo", f"v{FORMAT}-{key}-{precision}")
    if folder.is_dir():
        return folder
    draft = folder.with_suffix(".draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                say(f"Converting {checkpoint.name} to {precision}, once.")
                shutil.rmtree(draft, ignore_errors=True)  # left by a process that was stopped
                draft.mkdir()
                _specification(checkpoint, precision).save(str(draft))
                draft.rename(folder)
    except OSError as error:
        raise UsageError(
            f"cannot write {folder}: {error.strerror}. Set HF_ASSETS_CACHE to another folder."
        ) from error
    return folder


class _Tensors:
    """The tensors in some safetensors files, each read as float32 when it is asked for."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._folder = paths[0].parent
        self._mapped: dict[str, NDArray[Any]] = {}
        for path in paths:
            try:
                self._map(np.memmap(path, mode="r"))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise damaged(path, error) from error

    def _map(self, data: NDArray[Any]) -> None:
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        for name, entry in json.loads(data[8:start].tobytes()).items():
            if name != "__metadata__" and entry["dtype"] in _STORED_AS:
                first, last = entry["data_offsets"]
                values = data[start + first : start + last].view(_STORED_AS[entry["dtype"]])
                self._mapped[name.removeprefix("model.")] = values.reshape(entry["shape"])

    def __contains__(self, name: str) -> bool:
        return name in self._mapped

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._mapped:
            raise UsageError(f"the weights in {self._folder} lack {name}. Choose another model.")
        values = np.asarray(self._mapped[name])
        if values.dtype == np.uint16:  # bfloat16 is the upper half of a float32
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.astype(np.float32)


def _specification(checkpoint: Checkpoint, precision: str) -> Any:
    shape, tensors = checkpoint.shape, _Tensors(checkpoint.weights)
    qk_norm = "layers.0.self_attn.q_norm.weight" in tensors
    model = _empty_decoder(shape, qk_norm=qk_norm)

    def fill(linear: Any, *names: str) -> None:
        weight = np.concatenate([tensors[f"{name}.weight"] for name in names])
        if precision == "int8":  # here and not at the end, when all would be in memory as floats
            linear.weight_scale = 127 / np.maximum(np.abs(weight).max(axis=1), np.float32(1e-20))
            weight = np.rint(weight * linear.weight_scale[:, None]).astype(np.int8)
        linear.weight = weight
        if f"{names[0]}.bias" in tensors:
            linear.bias = np.concatenate([tensors[f"{name}.bias"] for name in names])

    decoder = model.decoder
    decoder.scale_embeddings = False
    decoder.layer_norm.gamma = tensors["norm.weight"]
    fill(decoder.embeddings, "embed_tokens")
    fill(decoder.projection, "lm_head" if "lm_head.weight" in tensors else "embed_tokens")
    for index, layer in enumerate(decoder.layer):
        at, attention = f"layers.{index}", layer.self_attention
        attention.layer_norm.gamma = tensors[f"{at}.input_layernorm.weight"]
        fill(attention.linear[0], *(f"{at}.self_attn.{part}_proj" for part in "qkv"))
        fill(attention.linear[1], f"{at}.self_attn.o_proj")
        if qk_norm:
            attention.q_norm.gamma = tensors[f"{at}.self_attn.q_norm.weight"]
            attention.k_norm.gamma = tensors[f"{at}.self_attn.k_norm.weight"]
        layer.ffn.layer_norm.gamma = tensors[f"{at}.post_attention_layernorm.weight"]
        fill(layer.ffn.linear_0, f"{at}.mlp.gate_proj")
        fill(layer.ffn.linear_0_noact, f"{at}.mlp.up_proj")
        fill(layer.ffn.linear_1, f"{at}.mlp.down_proj")

    # Text never reaches the decoder, so each token is named by its number.
    model.register_vocabulary([str(token) for token in range(len(decoder.embeddings.weight))])
    model.config.unk_token = model.config.bos_token = model.config.eos_token = "0"
    model.config.layer_norm_epsilon = shape.rms_norm_eps
    model.validate()
    model.optimize()
    return model


def _empty_decoder(shape: Shape, *, qk_norm: bool) -> Any:
    from ctranslate2.specs import Activation, RotaryScalingType, TransformerDecoderModelSpec

    rope, heads = shape.rope, shape.num_attention_heads
    stretched = rope["rope_type"] == "llama3"
    model = TransformerDecoderModelSpec.from_config(
        shape.num_hidden_layers,
        heads,
        num_heads_kv=None if shape.num_key_value_heads == heads else shape.num_key_value_heads,
        head_dim=shape.head_size,
        activation=Activation.SWISH,
        pre_norm=True,
        ffn_glu=True,
        rms_norm=True,
        qk_norm=qk_norm,
        rotary_dim=shape.head_size,
        rotary_interleave=False,
        rotary_base=float(rope["rope_theta"]),
        rotary_scaling_type=RotaryScalingType.Llama3 if stretched else None,
        rotary_scaling_factor=rope.get("factor", 1),
        original_max_position_embeddings=rope.get("original_max_position_embeddings", 0),
    )
    for layer in model.decoder.layer if stretched else ():
        layer.self_attention.rotary_low_freq_factor = float(rope["low_freq_factor"])
        layer.self_attention.rotary_high_freq_factor = float(rope["high_freq_factor"])
    return model
