"""bolster.toml: the one table of settings."""

from pydantic import Field

from bolster.settings.alerts import Alerts
from bolster.settings.evolution import Evolution
from bolster.settings.section import Section
from bolster.settings.server import Engine, Sandbox, Server
from bolster.settings.tuning import Tuning

__all__ = ["Alerts", "Engine", "Evolution", "Sandbox", "Server", "Settings", "Tuning"]


class Settings(Section):
    server: Server = Field(default_factory=Server)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    engine: Engine = Field(default_factory=Engine)
    evolution: Evolution = Field(default_factory=Evolution)
    alerts: Alerts = Field(default_factory=Alerts)
    tuning: Tuning = Field(default_factory=Tuning)
