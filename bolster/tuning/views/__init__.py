"""What can be materialized, and how a query is answered from it."""

from bolster.tuning.views.candidate import Candidate
from bolster.tuning.views.floats import floating_variables
from bolster.tuning.views.flow import Option, candidates
from bolster.tuning.views.matching import rewritten, used

__all__ = ["Candidate", "Option", "candidates", "floating_variables", "rewritten", "used"]
