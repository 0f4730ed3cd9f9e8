"""The versions of a wrapper's files that the guard has let through.

It is kept on disk, so that a new process asks of unchanged files without opening the catalogue.
"""

from contextlib import suppress
from pathlib import Path

from bolster.model.wrapper import Wrapper
from bolster.sources.cache import digest, write_atomically
from bolster.sources.pinning import Pin, unheld


class Cleared:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pins: dict[str, Pin] = {}

    def has(self, wrapper: Wrapper, pin: Pin) -> bool:
        if self._pins.get(wrapper.name) == pin:
            return True
        self._pins.pop(wrapper.name, None)
        with suppress(OSError, UnicodeError):
            if (self._folder / wrapper.name).read_text() == _version(pin):
                self._pins[wrapper.name] = unheld(pin)
        return wrapper.name in self._pins

    def add(self, wrapper: Wrapper, pin: Pin) -> None:
        self._pins[wrapper.name] = unheld(pin)
        with suppress(OSError):  # it only saves time
            self._folder.mkdir(exist_ok=True)
            write_atomically(self._folder / wrapper.name, _version(pin))

    def discard(self, name: str) -> None:
        self._pins.pop(name, None)
        with suppress(OSError):
            (self._folder / name).unlink()


def _version(pin: Pin) -> str:
    return digest([(wrapper.text, files) for wrapper, files in pin.items()])
