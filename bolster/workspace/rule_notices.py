"""Events that tell of a rule's troubles: a failure and its end, and late events."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bolster.catalog.events import News
from bolster.errors import printable
from bolster.evolution.alerts.outbox import Outbox

if TYPE_CHECKING:
    from bolster.streams.runs import Run

log = logging.getLogger("bolster")
_BETWEEN_LATE = 60  # seconds


class Notices:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._failing: set[str] = set()
        self._late_at: dict[str, float] = {}
        self._trouble: str | None = None

    def tell_failures(self, runs: Iterable["Run"], trouble: str | None) -> None:
        news = [each for run in runs for each in self._failures(run)]
        if trouble != self._trouble:
            type = "workers.failed" if trouble else "workers.recovered"
            news.append(News(type, trouble or "The workers are back.", {"error": trouble}))
            self._trouble = trouble
        self._tell(news)

    def tell_late(self, runs: Iterable["Run"]) -> None:
        self._tell([each for run in runs for each in self._late(run)])

    def _tell(self, news: list[News]) -> None:
        for each in news:
            log.info("%s", printable(each.text))
        if news:
            self._outbox.publish(news)

    def _failures(self, run: "Run") -> Iterator[News]:
        name, error = run.job.name, run.unplanned or run.error
        if error and name not in self._failing:
            self._failing.add(name)
            data = {"rule": name, "error": str(error)}
            yield News("rule.failed", f"Rule {name} fails, and waits. {error}", data)
        elif not error and name in self._failing:
            self._failing.remove(name)
            yield News("rule.recovered", f"Rule {name} runs again.", {"rule": name})

    def _late(self, run: "Run") -> Iterator[News]:
        name, now, total = run.job.name, time.monotonic(), run.progress.late
        if total > run.late_told and now >= self._late_at.get(name, now):
            count, run.late_told = total - run.late_told, total
            self._late_at[name] = now + _BETWEEN_LATE
            text = f"Rule {name} left out {count:,} event{'s' * (count > 1)} "
            if all(each.was_held for each in run.progress.latest_late[-count:]):
                text += f"that a fix made readable too late. See `bolster rules test {name}`."
            else:
                text += (
                    f"for coming late. See `bolster rules show {name}`, and raise its `lateness`."
                )
            yield News("rule.late", text, {"rule": name, "count": count, "total": total})
