"""The command line. Data goes to stdout; messages and progress go to stderr."""

import os
import sys

from bolster.errors import BolsterError


def main() -> None:
    from bolster.cli.commands import app

    try:
        app(prog_name="bolster")
    except BolsterError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"Error: {error}. Check the disk's space and permissions.", file=sys.stderr)
        sys.exit(1)
