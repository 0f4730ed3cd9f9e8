"""The command line. Data goes to stdout; messages and progress go to stderr."""

import atexit
import gc
import os
import sys
from importlib import import_module

from bolster.cli.imports import without
from bolster.errors import BolsterError, printable


def _leave(status: list[object]) -> None:
    """Once an answer is out and all is saved, taking the modules apart would only cost time."""
    if status == [0]:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _run(is_query: bool) -> None:
    """Scripts run `query` often, so Typer sets up just that verb, and just for options."""
    if is_query and len(sys.argv) == 3 and not sys.argv[2].startswith("-"):
        from bolster.cli.answering import print_answer

        try:
            print_answer(sys.argv[2])
        except KeyboardInterrupt:
            sys.exit(130)
        sys.exit(0)
    import_module(f"bolster.cli.{'queries' if is_query else 'verbs'}").app(prog_name="bolster")


def main() -> None:
    gc.set_threshold(500_000)  # starting up makes many objects, and next to no garbage
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads every package's metadata
    is_query, status = sys.argv[1:2] == ["query"], list[object]()
    atexit.register(_leave, status)  # before all others, so that it runs after them
    try:
        with without("pandas"):
            _run(is_query)
    except SystemExit as done:
        status += [done.code] if is_query else []
        raise
    except BolsterError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        print(f"Error: {error}. Check the disk's space and permissions.", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # so that leaving does not look through them all again
