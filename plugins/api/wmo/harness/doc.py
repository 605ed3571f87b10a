"""A harness as a document of named surfaces."""

from wmo_core import (
    CODE_RUNTIME_ID,
    MAX_OUTPUT_TOKENS_ID,
    MAX_TURNS_ID,
    RUNTIME_KIND_ID,
    TEMPERATURE_ID,
    TOOL_POLICY_ID,
    WORLD_TOOLS_ID,
    HarnessDoc,
    Surface,
    SurfaceKind,
    code_baseline,
    code_surface_id,
)

__all__ = [
    "CODE_RUNTIME_ID",
    "MAX_OUTPUT_TOKENS_ID",
    "MAX_TURNS_ID",
    "RUNTIME_KIND_ID",
    "TEMPERATURE_ID",
    "TOOL_POLICY_ID",
    "WORLD_TOOLS_ID",
    "HarnessDoc",
    "Surface",
    "SurfaceKind",
    "code_baseline",
    "code_surface_id",
]
