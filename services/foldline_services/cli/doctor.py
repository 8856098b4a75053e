"""`foldline doctor`. A check returns what it finding, or raises what would stop a prediction and how to fix it."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from foldline.allatom.engine import load_engine
from foldline.core.sequence import MAX_LENGTH, MIN_LENGTH
from foldline.errors import FoldlineError, SetupError
from foldline.nn.esm_files import FILES, REPOSITORY, REVISION, locate_esm
from foldline.nn.memory import estimate_required_memory, get_available_memory
from foldline.pipeline.fingerprint import list_weights_files
from foldline.search.catalog import check_sources
from foldline.search.programs import check_programs
from foldline_api.client import Client
from foldline_services.runtime.settings import Settings, load_settings

type Check = tuple[str, Callable[[], str]]

_PROGRAMS = ("hhblits", "hhsearch", "cstranslate", "mmseqs", "clustalw")
_LOADED_NETWORK_BYTES, _ESM_BYTES = 4e9, 2.7e9
_MIN_DISK_BYTES, _RECOMMENDED_DISK_BYTES = 1e8, 5e9
_REINSTALL = "install foldline[all] again, in a new environment"


class Note(str):
    """A finding that is worth fixing, but does not stop a prediction."""


def run_checks(checks: Iterable[Check]) -> None:
    """Print a line for each check, and raise SetupError if any failed."""
    failed = []
    for topic, check in checks:
        try:
            finding = check()
            verdict = "note" if isinstance(finding, Note) else "ok"
        except FoldlineError as error:
            verdict, finding = "FAIL", str(error)
        except (ImportError, OSError) as error:  # a library that is absent, or built for another PyTorch
            verdict, finding = "FAIL", f"{error}; {_REINSTALL}"
        failed += [topic] * (verdict == "FAIL")
        print(f"{verdict:<4}  {topic:<9}  {' '.join(finding.splitlines())}", flush=True)
    if failed:
        raise SetupError(f"a prediction cannot run until these are fixed: {', '.join(failed)}")


def list_server_checks(address: str) -> list[Check]:
    """Return the check that a server answers."""

    def check_server() -> str:
        with Client(address, patience=0) as client:
            list(islice(client.jobs(), 1))
        return f"{address} answers"

    return [("server", check_server)]


def list_machine_checks(databases: list[Path] | None, engine: str) -> list[Check]:
    """Return the checks that this machine can predict."""
    if find_spec("dbos") is None:
        return [("package", _reject_client_only)]
    settings = load_settings(databases=databases or None)
    return [
        ("package", lambda: f"foldline {version('foldline')}"),
        ("memory", lambda: check_memory(get_available_memory())),  # before anything large is loaded
        ("disk", partial(check_disk, settings.home)),
        ("weights", check_weights),
        ("ESM-2", partial(check_esm, settings.esm)),
        ("programs", check_search_programs),
        ("databases", partial(check_databases, settings)),
        ("device", check_device),
        ("engine", lambda: load_engine(engine).version),
    ]


def _reject_client_only() -> str:
    raise SetupError(
        "this is the client alone; install foldline[all] to predict here, or give each command --server, "
        "which `foldline doctor --server ADDRESS` checks"
    )


def check_memory(available: float) -> str:
    """Report the longest sequence that `available` bytes allow."""
    lengths = range(MIN_LENGTH, MAX_LENGTH + 1)
    fitting = [length for length in lengths if _LOADED_NETWORK_BYTES + estimate_required_memory(length) <= available]
    free = f"{available / 1e9:.1f} GB is free"
    if not fitting:
        required = (_LOADED_NETWORK_BYTES + estimate_required_memory(MIN_LENGTH)) / 1e9
        raise SetupError(f"{free}, and a prediction takes {required:.0f}; free some, raise the limit, or use --server")
    if fitting[-1] < MAX_LENGTH:
        return Note(f"{free}, enough for about {fitting[-1]:,} residues; free more for longer chains")
    return free


def _get_free_bytes(directory: Path) -> int:
    """Return the free space where the directory is or would be. Raise OSError unless a file can be written there."""
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest):
        return shutil.disk_usage(nearest).free


def check_disk(home: Path) -> str:
    """Report the free space for FOLDLINE_HOME."""
    advice = "set FOLDLINE_HOME to another directory"
    try:
        free = _get_free_bytes(home)
    except OSError as error:
        raise SetupError(f"cannot write to {home} ({error.strerror}); {advice}") from error
    finding = f"{free / 1e9:.1f} GB is free for jobs in {home}"
    if free < _MIN_DISK_BYTES:
        raise SetupError(f"{finding}; free some, or {advice}")
    return (
        finding
        if free >= _RECOMMENDED_DISK_BYTES
        else Note(f"{finding}; for long chains or many, free some or {advice}")
    )


def _is_complete(path: Path) -> bool:
    """A safetensors header gives the file's length, so a truncated copy shows without being read."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") if path.suffix == ".safetensors" else path.open("rb"):
            return path.stat().st_size > 0
    except SafetensorError, OSError:
        return False


def check_weights() -> str:
    """Check that every weights file is complete."""
    files = list_weights_files()
    if damaged := [path.name for path in files if not _is_complete(path)]:
        raise SetupError(f"missing or damaged: {', '.join(damaged)}; {_REINSTALL}")
    return f"{len(files)} files in {files[0].parent}"


def check_esm(directory: Path | None) -> str:
    """Check that ESM-2 is complete, or can be downloaded."""
    from huggingface_hub import constants, try_to_load_from_cache

    advice = "run `foldline download DIR` on a machine with a network, and set FOLDLINE_ESM to that directory"
    if directory or all(isinstance(try_to_load_from_cache(REPOSITORY, name, revision=REVISION), str) for name in FILES):
        directory = directory or locate_esm()
        if damaged := [name for name in FILES if not _is_complete(directory / name)]:
            raise SetupError(f"missing or damaged in {directory}: {', '.join(damaged)}; {advice}")
        return f"in {directory}"
    if constants.HF_HUB_OFFLINE:
        raise SetupError(f"not here, and HF_HUB_OFFLINE forbids its download; {advice}")
    cache = Path(constants.HF_HUB_CACHE)
    try:
        fits = _get_free_bytes(cache) >= _ESM_BYTES
    except OSError:
        fits = False
    if not fits:
        raise SetupError(f"not here, and {cache} cannot take its 2.6 GB; set HF_HOME to another directory, or {advice}")
    return Note(f"the first prediction downloads it (2.6 GB) to {cache}; if this machine is offline, {advice}")


def check_search_programs() -> str:
    """Report which search programs are installed."""
    problems = []
    for program in _PROGRAMS:
        try:
            check_programs(program)
        except SetupError as error:
            problems.append(str(error))
    return Note(f"only HH-suite's databases need these. {'. '.join(problems)}") if problems else ", ".join(_PROGRAMS)


def check_databases(settings: Settings) -> str:
    """Check and list the configured databases."""
    names = [database.name for database in check_sources(settings.databases, settings.msa_server)]
    if settings.msa_server:
        names.append("an MSA server, which was not contacted")
    return ", ".join(dict.fromkeys(names)) or Note(
        "none, so a sequence runs alone and less accurately; give --database or --msa, or set FOLDLINE_DATABASES"
    )


def check_device() -> str:
    """Report the device that the networks would run on."""
    import torch

    from foldline.nn.device import select_device

    if select_device().type == "cuda":
        return f"{torch.cuda.get_device_name()}, with PyTorch {torch.__version__}"
    finding = f"the CPU, with PyTorch {torch.__version__}"
    if not shutil.which("nvidia-smi"):
        return finding
    advice = "check nvidia-smi and CUDA_VISIBLE_DEVICES" if torch.version.cuda else "install a CUDA build of PyTorch"
    return Note(f"{finding}, though there is an NVIDIA driver; to use its GPU, {advice}")
