"""The Python API for materializations."""

from typing import Any

from bolster.workspace.client import Client


class TuningCalls(Client):
    def tune(self, *, dry_run: bool = False) -> dict[str, Any]:
        """One whole cycle, now. With `dry_run`, what it would do, and nothing is changed."""
        report: dict[str, Any] = self._call(
            lambda here: here.tuning.tune(dry_run),
            lambda there: there.call("/api/tune", {"dry_run": dry_run}),
        )
        self._report(report["warning"])
        return report

    def materializations(self) -> list[dict[str, Any]]:
        """What is kept, why, and what it has saved."""
        return self._call(
            lambda here: here.tuning.materializations(),
            lambda there: list(there.call("/api/materializations")),
        )

    def tuning(self) -> dict[str, Any]:
        """The goals, the storage, the workload, the latest decisions and the flow graph."""
        return self._call(
            lambda here: here.tuning.overview(), lambda there: dict(there.call("/api/tuning"))
        )
