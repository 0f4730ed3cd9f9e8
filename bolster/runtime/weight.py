"""Which statements run on the light engine: quick ones, for as long as it is no slower."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

from bolster.engines.duck import LIGHT_SECONDS, Session
from bolster.errors import EngineError, Stopped

T = TypeVar("T")
_QUICK = 0.012  # seconds on the full engine, above which its threads are sure to repay their waking
_MOST_DEBT, _REPAID = 0.005, 0.0002  # seconds; the latter by each run on the full engine
_RECHECK = 32  # one run in so many is on the full engine, so that its time stays known


@dataclass
class Weight:
    """What a statement's runs have shown. It only affects speed, so threads need not take turns."""

    is_fixed: bool = False  # to the full engine
    runs: int = 0
    seconds: float = math.inf  # of the last run on the full engine
    # Seconds that the light engine has lost against that. Work that is quick only on many threads,
    # or only with some constants, is thus seldom tried there again.
    debt: float = 0

    def is_light(self) -> bool:
        may_gain = self.seconds < _QUICK and self.debt < _MOST_DEBT
        return may_gain and not self.is_fixed and self.runs % _RECHECK != 0

    def run(
        self,
        session: Callable[[bool], AbstractContextManager[Session]],
        work: Callable[[Session], T],
    ) -> T:
        """The light engine has little time and memory. So only the full one's errors count."""
        self.runs += 1
        if self.is_light():
            try:
                with session(True) as light:
                    result = work(light)
                self.debt = max(self.debt + light.worked - self.seconds, 0)
                return result
            except Stopped:
                raise
            except EngineError:
                self.debt += LIGHT_SECONDS
        with session(False) as full:
            start, result = time.perf_counter(), work(full)
        self.seconds, self.debt = time.perf_counter() - start, max(self.debt - _REPAID, 0)
        return result
