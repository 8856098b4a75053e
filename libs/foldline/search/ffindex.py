"""HH-suite's container: NAME.ffdata has NUL-terminated entries, and NAME.ffindex their names, offsets and sizes."""

from collections.abc import Collection, Iterable
from pathlib import Path

from foldline.errors import InputError

_INDEX_SAMPLE_BYTES = 2**18  # read from each end of an index; BFD's is several gigabytes


def get_paths(stem: Path) -> tuple[Path, Path]:
    """Return the paths of the data file and the index file for `stem`."""
    return Path(f"{stem}.ffdata"), Path(f"{stem}.ffindex")


def write_entries(stem: Path, entries: Iterable[tuple[str, str]]) -> None:
    """Write (name, text) `entries` to the data and index files at `stem`."""
    data_path, index_path = get_paths(stem)
    lines = []
    with data_path.open("wb") as file:
        for name, text in entries:
            offset = file.tell()
            lines.append(f"{name}\t{offset}\t{file.write(text.encode() + bytes(1))}\n")
    index_path.write_text("".join(sorted(lines)))  # HH-suite uses binary search


def read_entries(stem: Path, names: Collection[str]) -> dict[str, str]:
    """Return the text of each entry at `stem` whose name is in `names`."""
    data_path, index_path = get_paths(stem)
    entries = {}
    with index_path.open() as lines, data_path.open("rb") as file:
        for name, offset, size in (line.split() for line in lines):
            if name in names:
                file.seek(int(offset))
                entries[name] = file.read(int(size) - 1).decode()
    return entries


def check_files(stem: Path) -> None:
    """Raise InputError if the data or index file at `stem` is missing or truncated."""
    data, index = get_paths(stem)
    for path in (data, index):
        if not path.is_file():
            raise InputError(f"{path} is missing, so the database is incomplete")
    with index.open("rb") as file:
        head = file.read(_INDEX_SAMPLE_BYTES).split(b"\n")[:-1]
        file.seek(max(index.stat().st_size - _INDEX_SAMPLE_BYTES, 0))
        *tail, partial_line = file.read().split(b"\n")
    entries = [line.split() for line in head + tail[1:]]
    if partial_line or not all(len(entry) == 3 and (entry[1] + entry[2]).isdigit() for entry in entries):
        raise InputError(f"{index} is truncated or damaged; download or build it again")
    size = data.stat().st_size
    if any(int(offset) + int(length) > size for _, offset, length in entries):
        raise InputError(f"{data} is shorter than its index says; download or build it again")
    if size and not entries:
        raise InputError(f"{index} is empty; download or build it again")
