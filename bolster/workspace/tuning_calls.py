"""The Python API for materializations."""

from bolster.workspace.client import Client


class TuningCalls(Client):
    pass
