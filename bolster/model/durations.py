"""Now in `bolster.durations`."""

from bolster.durations import SECOND, UNITS, parse_duration

__all__ = ["SECOND", "UNITS", "parse_duration"]
