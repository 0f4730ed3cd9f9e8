"""One query's stages, in order."""

from bolster.runtime.pipeline import Runtime

__all__ = ["Runtime"]
