"""The life of an alert: one for each change, from the check that finds it until it is gone."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from bolster.catalog import alerts
from bolster.catalog.alerts import OPEN, STATES, Alert, Proposal
from bolster.catalog.edits import diff, edits
from bolster.catalog.events import News
from bolster.catalog.store import now
from bolster.errors import Conflict, InvalidInput, NotFound, did_you_mean, printable
from bolster.evolution.alerts.outbox import Outbox
from bolster.model.changes import Fix
from bolster.sources.cache import lasting_digest

# What each verb makes of an alert, and the event that tells of it.
MARKS = {
    "acknowledge": ("acknowledged", "acknowledged"),
    "dismiss": ("dismissed", "dismissed"),
    "reopen": ("open", "reopened"),
}
Step = tuple[str | None, Alert]  # an alert's next state, and the event for it if that is news


def proposal(fix: Fix, documents: Mapping[str, str]) -> Proposal:
    changes = edits({p: documents[p] for p in fix.files if p in documents}, fix.files)
    shown = diff(documents, changes)
    # An edit elsewhere in the same file moves the lines, and leaves the fix the same.
    lines = [line for line in shown.split("\n") if line.startswith(("+", "-"))]
    return Proposal(lasting_digest(lines)[:12], fix.summary, fix.sure, list(changes), shown)


class Ledger:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._catalog = outbox, outbox.catalog

    def listed(self, state: str = "open") -> list[Alert]:
        choices = {each: (each,) for each in STATES} | {"open": OPEN, "all": STATES}
        if state not in choices:
            remedy = did_you_mean(state, choices, f"The states are: {', '.join(choices)}.")
            raise InvalidInput(f"'{state}' is not a state of alerts", remedy)
        with self._catalog() as catalog:
            return alerts.in_states(catalog, choices[state])

    def unclosed(self, source: str | None = None) -> list[Alert]:
        with self._catalog() as catalog:
            return alerts.unclosed(catalog, source)

    def get(self, id: str) -> Alert:
        with self._catalog() as catalog:
            if alert := alerts.with_id(catalog, id):
                return alert
        raise NotFound(f"There is no alert '{id}'", "`bolster alerts --state all` lists them.")

    def mark(self, id: str, verb: str) -> Alert:
        state, event = MARKS[verb]
        with self._catalog():
            alert = self.get(id)
            if alert.closed_at:
                raise Conflict(
                    f"Alert {id} is closed", "Its change is gone: nothing is left to do."
                )
            if alert.state != state:
                self._write([(event, replace(alert, state=state))])
            return self.get(id)

    def reconcile(
        self,
        source: str,
        found: Sequence[Alert],
        may_hold: Callable[[Alert], bool],
        fixed_in: int | None,
    ) -> None:
        """Brings a source's alerts in line with all that a check `found`.

        One that was not found is closed, unless the check could not tell: as accepted, if this is
        the check that follows the release `fixed_in`.
        """
        fresh = {each.identity: each for each in found}
        with self._catalog() as catalog:
            steps: list[Step] = []
            for known in reversed(alerts.unclosed(catalog, source)):
                if known.identity in fresh:
                    steps += _revised(known, fresh.pop(known.identity))
                elif not may_hold(known):
                    steps.append(_closed(known, fixed_in))
            last = alerts.last_number(catalog) if fresh else 0
            for number, each in enumerate(fresh.values(), last + 1):
                steps.append(("raised", replace(each, id=str(number), raised_at=now())))
            if steps:
                self._write(steps, alerts.numbered_up_to(last + len(fresh)) if fresh else ())

    def _write(self, steps: Collection[Step], more: Iterable[str] = ()) -> None:
        stamped = [(event, replace(alert, updated_at=now())) for event, alert in steps]
        operations = [*more, *(each for _, alert in stamped for each in alerts.written(alert))]
        if any(alert.closed_at for _, alert in steps):
            operations.append(alerts.pruned(self._outbox.settings.history))
        news = [
            News(f"alert.{event}", _text(event, alert), alert.as_json())
            for event, alert in stamped
            if event
        ]
        self._outbox.publish(news, operations)


def _revised(known: Alert, found: Alert) -> list[Step]:
    """Counts in a message and recent queries drift all the time, which is no news."""

    def gist(alert: Alert) -> object:
        return alert.kind, alert.breaking, alert.renamed_to, alert.fix and alert.fix.id

    times = {"raised_at": known.raised_at, "updated_at": known.updated_at}
    revised = replace(found, id=known.id, state=known.state, **times)  # type: ignore[arg-type]
    if revised.breaking and not known.breaking and known.state != "open":
        return [("reopened", replace(revised, state="open"))]
    is_news = gist(revised) != gist(known) and known.state in OPEN
    return [("updated" if is_news else None, revised)] if revised != known else []


def _closed(alert: Alert, fixed_in: int | None) -> Step:
    if alert.state == "dismissed" and not fixed_in:
        return None, replace(alert, closed_at=now())
    state = "accepted" if fixed_in else "resolved"
    return state, replace(alert, state=state, closed_at=now(), release=fixed_in)


def _text(event: str, alert: Alert) -> str:
    kind = f"breaking {alert.kind}" if alert.breaking else alert.kind
    lines = [f"Alert {alert.id} {event}: {kind} in {alert.source}", alert.message]
    if alert.state == "open" and alert.queries:
        lines.append(f"Saved queries: {', '.join(alert.queries)}")
    if alert.state == "open" and alert.fix:
        lines.append(f"Fix: {alert.fix.summary} (bolster alerts accept {alert.id})")
    return "\n".join(map(printable, lines))
