"""The Python API for checks and alerts."""

from bolster.workspace.client import Client


class AlertCalls(Client):
    pass
