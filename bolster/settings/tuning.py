"""[tuning]."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from bolster.settings.section import Section

GOALS = ("query", "latency", "loading", "storage")
_BUDGET = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(%|[KMGT]i?B|B)")
# What "auto" means: this share of the sources' size, between these numbers of bytes.
_AUTO_SHARE, _AUTO_LEAST, _AUTO_MOST = 0.5, 8 * 10**6, 2 * 10**9

Amount = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]


def _budget(text: object) -> object:
    if text != "auto" and not _BUDGET.fullmatch(str(text)):
        raise ValueError(
            'Write a size as in "500 MB", a share of the sources as in "25%", or "auto"'
        )
    return text


class Prices(Section):
    """A cost function of the user's own, such as money: the price of each thing that is used."""

    query_second: Amount = 0
    read_gigabyte: Amount = 0
    loading_second: Amount = 0
    stored_gigabyte: Amount = 0


class Tuning(Section):
    enabled: bool = True
    budget: Annotated[str, BeforeValidator(_budget)] = "auto"
    goals: dict[str, Amount] = {"query": 0.3, "latency": 0.69, "loading": 0.005, "storage": 0.005}
    costs: dict[str, Prices] = {}
    interval: float = Field(default=60, ge=0.1, le=1_000_000)
    half_life: float = Field(default=86_400, ge=1, le=1e9)
    hysteresis: float = Field(default=0.05, ge=0, le=10)
    restarts: int = Field(default=24, ge=1, le=10_000)
    seed: int = 0

    @model_validator(mode="after")
    def _goals_are_costs(self) -> Self:
        for name in self.costs:
            if name in GOALS:
                raise ValueError(f"The cost '{name}' is built in. Give yours another name")
            if name not in self.goals:
                raise ValueError(f"The cost '{name}' has no weight. Give it one in [tuning.goals]")
        for name in self.goals:
            if name not in (*GOALS, *self.costs):
                known = ", ".join((*GOALS, *self.costs))
                raise ValueError(f"The goal '{name}' is no cost. Weigh {known}, or add it to costs")
        if not any(self.goals.values()):
            raise ValueError("No goal has a weight. Give one a weight above 0")
        return self

    def budget_bytes(self, source_bytes: int) -> int:
        if not (written := _BUDGET.fullmatch(self.budget)):
            return int(min(max(source_bytes * _AUTO_SHARE, _AUTO_LEAST), _AUTO_MOST))
        number, unit = float(written[1]), written[2]
        if unit == "%":
            return int(source_bytes * number / 100)
        return int(number * (1024 if "i" in unit else 1000) ** "BKMGT".index(unit[0]))
