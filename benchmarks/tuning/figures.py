"""A measured figure, and whether it meets its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    title: str
    value: float
    form: str = "{:.2f}"
    least: float | None = None
    most: float | None = None

    @property
    def is_met(self) -> bool:
        is_low = self.least is not None and self.value < self.least
        return not (is_low or (self.most is not None and self.value > self.most))

    def row(self) -> str:
        bounds = (("at least", self.least), ("at most", self.most))
        target = "".join(f"{w} {self.form.format(b)}" for w, b in bounds if b is not None)
        verdict = target and ("met" if self.is_met else "MISSED")
        return f"| {self.title} | {self.form.format(self.value)} | {target} | {verdict} |"
