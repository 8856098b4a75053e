"""Execution of HH-suite, MMseqs2 and ClustalW. A failure always raises, and is never reported as an empty result."""

import shutil
import signal
import subprocess
import tempfile
import threading
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import psutil

from foldline.errors import FoldlineError, SetupError

# For each program: its Debian package, and arguments with which it only prints its usage.
_PROGRAMS = {
    "hhblits": ("hhsuite", "-h"),
    "hhsearch": ("hhsuite", "-h"),
    "cstranslate": ("hhsuite", "--help"),
    "mmseqs": ("mmseqs2", "version"),
    "clustalw": ("clustalw", "-help"),
}
_DEBIAN_CSTRANSLATE = "/usr/libexec/hhsuite/cstranslate"  # not on PATH; one build per instruction set
_LOG_TAIL_LINE_COUNT = 3

# The caller of a search may store an event here, and set it to cancel the search.
cancellation_event: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


class ProgramError(FoldlineError):
    """A failure of an external search program."""


def check_cancellation() -> None:
    """Raise FoldlineError if the current context's `cancellation_event` is set."""
    if (event := cancellation_event.get()) and event.is_set():
        raise FoldlineError("the search was cancelled")


def locate_program(program: str) -> str:
    """Return the path of `program`, or raise SetupError if it is not installed."""
    candidates = [program]
    if program == "cstranslate":
        has_avx2 = np._core._multiarray_umath.__cpu_features__.get("AVX2")  # type: ignore[attr-defined]
        candidates += [f"{_DEBIAN_CSTRANSLATE}-{'avx2' if has_avx2 else 'plain'}", _DEBIAN_CSTRANSLATE]
    if path := next(filter(None, map(shutil.which, candidates)), None):
        return path
    raise SetupError(f"{program} is not installed; it is in the package {_PROGRAMS[program][0]}")


def check_programs(*programs: str) -> None:
    """Raise SetupError unless each of `programs` is installed and starts on this CPU."""
    for program in programs:
        status, _ = _run_process(program, [_PROGRAMS[program][1]], None)
        if status < 0:
            raise SetupError(
                f"{_describe_exit_status(program, status)} on starting; it may be built for another processor"
            )


def run_program(program: str, *arguments: object, working_directory: Path, expected_output: str | None = None) -> None:
    """Run `program` in `working_directory`. Raise ProgramError if it fails or leaves `expected_output` empty.

    These programs parse some paths as options and split others at spaces, so pass short relative file names.
    """
    if expected_output:
        (working_directory / expected_output).unlink(missing_ok=True)
    status, message = _run_process(program, [str(argument) for argument in arguments], working_directory)
    if status:
        raise ProgramError(f"{_describe_exit_status(program, status)}: {message}")
    if expected_output and not (
        (working_directory / expected_output).is_file() and (working_directory / expected_output).stat().st_size
    ):
        raise ProgramError(f"{program} wrote nothing: {message}")


def _describe_exit_status(program: str, status: int) -> str:
    return f"{program} was ended by {signal.Signals(-status).name}" if status < 0 else f"{program} exited with {status}"


def _run_process(program: str, arguments: list[str], working_directory: Path | None) -> tuple[int, str]:
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(
            [locate_program(program), *arguments],
            cwd=working_directory,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            while not psutil.wait_procs([process], timeout=0.2)[0]:
                check_cancellation()
        finally:
            if process.poll() is None:
                # MMseqs2 runs child processes.
                for member in (*process.children(recursive=True), process):
                    member.kill()
                process.wait()
        log.seek(max(log.tell() - 2000, 0))
        lines = [line.strip() for line in log.read().decode(errors="replace").splitlines() if line.strip()]
    status = int(process.returncode)
    # Debian wraps these programs in a shell script, which reports a signal as 128 plus its number.
    return 128 - status if 128 < status < 160 else status, " ".join(lines[-_LOG_TAIL_LINE_COUNT:]) or "no message"
