"""A memory check before a prediction starts, because an out-of-memory kill also ends the process's other jobs."""

from pathlib import Path

import psutil

from foldline.errors import SetupError

# In addition to the loaded networks. Covariation and templates are computed per window, so their size is fixed.
_FIXED_BYTES, _BYTES_PER_PAIR, _BYTES_PER_RESTRAINT_PAIR = 1.0e9, 1300, 1000
_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def estimate_required_memory(length: int, restraint_file_count: int = 0) -> float:
    """Return the bytes that a prediction of `length` residues needs, in addition to the loaded networks."""
    return _FIXED_BYTES + length**2 * (_BYTES_PER_PAIR + restraint_file_count * _BYTES_PER_RESTRAINT_PAIR)


def get_available_memory() -> float:
    """Return the available bytes: the minimum of the machine's free memory and the remainder of any cgroup limit."""
    limits = [int(text) for path in _LIMIT_FILES if path.exists() and (text := path.read_text().strip()).isdecimal()]
    resident_bytes = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(limit - resident_bytes for limit in limits)])


def check_memory(length: int, restraint_file_count: int = 0) -> None:
    """Raise SetupError if a prediction of `length` residues would exceed the available memory."""
    required, available = estimate_required_memory(length, restraint_file_count), get_available_memory()
    # A short chain needs less than _FIXED_BYTES, so it is always attempted.
    if required > max(available, 1.2 * _FIXED_BYTES):
        max_length = int(
            (max(available - _FIXED_BYTES, 0.2 * _FIXED_BYTES) / (required - _FIXED_BYTES)) ** 0.5 * length
        )
        raise SetupError(
            f"{length:,} residues need about {required / 1e9:.1f} GB more memory, and {max(available, 0) / 1e9:.1f} GB "
            f"is free, enough for about {max_length:,}; free some, or predict the domains separately"
        )
