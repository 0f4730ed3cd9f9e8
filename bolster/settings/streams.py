"""[streams]."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from bolster.durations import seconds_of
from bolster.settings.section import Section
from bolster.settings.server import SIZE, bytes_of

_Duration = Annotated[float, BeforeValidator(seconds_of)]


class Streams(Section):
    retention: _Duration | None = None
    retention_of: dict[str, _Duration] = {}  # by stream
    max_lag: int = Field(default=10_000_000, ge=1)  # events
    hold: _Duration = 600
    segment_size: str = Field(default="32MB", pattern=SIZE)

    @property
    def segment_bytes(self) -> int:
        return min(bytes_of(self.segment_size), 2**30)
