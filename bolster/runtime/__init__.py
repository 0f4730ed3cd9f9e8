"""One query's stages, in order."""

from bolster.runtime.running import Runtime

__all__ = ["Runtime"]
