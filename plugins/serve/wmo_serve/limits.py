"""How much a client may ask of the server."""

from pydantic import BaseModel, Field

MB = 1 << 20


class ServerLimits(BaseModel):
    max_request_mb: int = Field(32, gt=0, description="A request's size, packed or unpacked.")
    max_upload_mb: int = Field(512, gt=0, description="The size of one uploaded file.")
    max_sessions: int = Field(10_000, gt=0, description="How many sessions may be open.")
    max_steps: int = Field(1000, gt=0, description="How many steps a session may take.")
    idle_seconds: float = Field(
        1800, ge=0, description="When the server is full, a session idle for this long may go."
    )


def how_to_raise(option: str) -> str:
    return f"raise {option} under [command.serve] in wmo.toml"
