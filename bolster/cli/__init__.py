"""The command line. Data goes to stdout; messages and progress go to stderr."""

import gc
import os
import sys

from bolster.errors import BolsterError, printable


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, at a fifth of a small query's time."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command does without pandas", name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)  # starting up makes many objects, and next to no garbage
    from bolster.cli.verbs import app

    try:
        app(prog_name="bolster")
    except BolsterError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"Error: {error}. Check the disk's space and permissions.", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # so that leaving does not look through them all again
