"""How a command ends."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from foldline.errors import FoldlineError, InputError


def run_command(action: Callable[[], object]) -> int:
    """Run `action` and return the exit status. An expected failure is printed to standard error."""
    try:
        result = action()
    except InputError as error:
        message = "\n  ".join(str(error).splitlines())  # a line for each invalid record
    except FoldlineError as error:
        message = " ".join(str(error).splitlines())
    except ModuleNotFoundError as error:
        message = f"{error.name} is not installed; this command needs foldline[all]"
    except OSError as error:
        from foldline.core.files import format_os_error

        message = format_os_error(error)
    else:
        return result if isinstance(result, int) else 0
    print("foldline:", message, file=sys.stderr)
    return 1


def exit_immediately(status: int) -> NoReturn:
    """Exit without waiting for threads in compiled code, which cannot be stopped."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
