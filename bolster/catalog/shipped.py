"""The saved queries over the catalogue that come with Bolster."""

from pathlib import Path


def shipped_queries() -> dict[str, str]:
    """The text of each, by its name."""
    paths = sorted(Path(__file__).with_name("queries").glob("*.rq"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}
