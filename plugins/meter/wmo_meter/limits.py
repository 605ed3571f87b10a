"""How long and how hard a model is tried."""

from pydantic import BaseModel, Field


class CallLimits(BaseModel):
    attempts: int = Field(default=8, ge=1)
    backoff: float = Field(default=0.25, ge=0, le=60)
    timeout: float = Field(default=600, gt=0, le=86_400)
    concurrency: int | None = Field(default=None, ge=1)
