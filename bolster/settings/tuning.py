"""[tuning]."""

from bolster.settings.section import Section


class Tuning(Section):
    enabled: bool = True
