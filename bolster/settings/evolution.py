"""[evolution]."""

from pydantic import Field

from bolster.settings.section import Section


class Evolution(Section):
    interval: float = Field(default=300, gt=0)
