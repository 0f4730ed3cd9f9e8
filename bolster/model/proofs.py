"""What has been shown of one version of the data."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Proof:
    """Whether a claim held for one version of the data. A newer version's proof replaces it."""

    claim: str
    version: str
    holds: bool
    wrappers: tuple[str, ...] = ()
