"""[alerts]."""

from bolster.settings.section import Section


class Alerts(Section):
    apply_sure_fixes: bool = False
