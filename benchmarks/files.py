"""How quickly the command rejects bad files under a memory cap, and how reading grows with a file's size."""

import bz2
import gzip
import lzma
import os
import resource
import subprocess
import time
import tracemalloc
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import FOLDLINE, use_temporary_home
from foldline.core.sequence import AMINO_ACIDS
from foldline.formats.alignments import parse_alignment
from foldline.formats.fasta import read_targets
from foldline.formats.text import read_text

MEMORY_LIMIT, MB = 10**9, 2**20  # of address space, which is stricter than a container's limit
ATOM = b"ATOM      1  CA  ALA A   1       0.000   0.000   0.000  1.00  0.00           C  \n"


def generate_sequences(count: int, length: int = 300) -> list[str]:
    letters = np.random.default_rng(0).choice(np.frombuffer(AMINO_ACIDS.encode(), np.uint8), (count, length))
    return [row.tobytes().decode() for row in letters]


def generate_fasta(count: int) -> str:
    return "".join(f">protein_{n}\n{sequence}\n" for n, sequence in enumerate(generate_sequences(count)))


def generate_a3m(count: int) -> str:
    query, *hits = generate_sequences(count)
    return f">query\n{query}\n" + "".join(
        f">hit_{n}\n--{sequence[2:99]}gs{sequence[99:]}\n" for n, sequence in enumerate(hits)
    )


def generate_stockholm(count: int) -> str:
    rows = [
        f"{sequence[:99]}{'gs' if n else '..'}{sequence[99:]}" for n, sequence in enumerate(generate_sequences(count))
    ]
    blocks = ("".join(f"hit_{n} {row[start : start + 200]}\n" for n, row in enumerate(rows)) for start in (0, 200))
    return "# STOCKHOLM 1.0\n" + "\n".join(blocks) + "//\n"


def repeat_unit(unit: bytes, megabytes: int, compress: Callable[[bytes], bytes] = bytes) -> bytes:
    """Concatenate compressed streams, which is faster than compressing a large one."""
    return compress(unit * (MB // len(unit))) * megabytes


def write_zeros_npz(path: Path, length: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, bins in {"dist": 37, "omega": 37, "theta": 37, "phi": 19}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.zeros((length, length, bins), np.float16))


def iter_invalid_files() -> Iterator[tuple[str, bytes, str]]:
    """Yield a name, the content of the file `bad`, and the command's arguments."""
    targets, msa, model = "predict bad -o out", "predict good -o out --msa bad", "accuracy bad"
    yield "an empty file, for the time to start", b"", targets
    yield "a sequence as a model", b"MDELAK", model
    for name, module in {"gzip": gzip, "bzip2": bz2, "xz": lzma}.items():
        yield f"{name} bomb of 10 GB, as targets", repeat_unit(b"A", 10_240, module.compress), targets
    yield "bzip2 bomb of records, for disorder", repeat_unit(b">\n", 10_240, bz2.compress), "disorder bad --method fast"
    yield "gzip bomb as an MSA", repeat_unit(b">a\nMDELAK\n", 10_240, gzip.compress), msa
    yield "gzip bomb as a model", repeat_unit(ATOM, 10_240, gzip.compress), model
    yield "gzip bomb as a template", repeat_unit(b"\0", 10_240, gzip.compress), "predict good -o out --template bad"
    yield "gzip bomb as a database", repeat_unit(b"\n", 10_240, gzip.compress), "database build bad -o out"
    yield (
        "gzip bomb behind 1 MB of rows",
        gzip.compress(generate_a3m(3000).encode()) + repeat_unit(b"A", 1024, gzip.compress),
        msa,
    )
    yield "50 MB of line ends, in gzip", repeat_unit(b"\n", 50, gzip.compress), targets
    yield "300 MB of plain text", repeat_unit(b"A", 300), msa
    yield "a sequence of 200 MB", b">a\n" + repeat_unit(b"MDELAKRVEE", 200), targets
    yield "50 MB of random bytes, as a model", np.random.default_rng(0).bytes(50 * MB), model
    yield "200,000 records", b">a\nMDELAKRVEELLKSGN\n" * 200_000, targets
    yield "2,000,000 rows", b">a\nMDELAKRVEELLKSGN\n" * 2_000_000, msa
    yield "1,001 models", b"MODEL\n%bENDMDL\n" % (ATOM * 600) * 1001, "disorder --method consensus --structures bad"
    for count in (2_000, 20_000):
        yield f"{count:,} records, the last bad", f"{generate_fasta(count)}>last\nMDEL-AKRV\n".encode(), targets
    for count in (10_000, 100_000):
        yield f"{count:,} rows, the last short", f"{generate_a3m(count)}>last\nMDEL\n".encode(), msa


def measure_rejection(name: str, arguments: str) -> None:
    start, before = time.monotonic(), sum(os.times()[2:4])
    with subprocess.Popen(
        [FOLDLINE, *arguments.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT)),
    ) as process:
        message = process.communicate()[1]
    is_rejected = process.returncode == 1 and message.startswith("foldline: ") and message.count("\n") == 1
    seconds = f"{time.monotonic() - start:.2f} s, {sum(os.times()[2:4]) - before:.2f} of CPU"
    print(f"{name}: {seconds}; {'' if is_rejected else 'NOT REJECTED: '}{message.strip()[-130:]}")


def measure_scaling(
    name: str, write: Callable[[int], str], read: Callable[[Path], object], counts: tuple[int, int]
) -> None:
    for count in counts:
        (path := Path("file")).write_text(write(count))
        seconds = []
        for _ in range(3):
            start = time.process_time()
            read(path)
            seconds.append(time.process_time() - start)
        tracemalloc.start()
        read(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{name}, {count:,}: {path.stat().st_size / MB:.1f} MB in {min(seconds):.3f} s and {peak / MB:.1f} MB")


def main() -> None:
    with use_temporary_home() as scratch:
        os.chdir(scratch)
        Path("good").write_text(generate_sequences(1)[0])
        for name, content, arguments in iter_invalid_files():
            Path("bad").write_bytes(content)
            measure_rejection(name, arguments)
        Path("long").write_text(generate_sequences(1, 2000)[0])
        write_zeros_npz(Path("bad"), 2000)
        measure_rejection("npz of 1 GB of zeros, of the right length", "fold bad long -o out")
        measure_rejection("the same, of another length", "fold bad good -o out")

        measure_scaling("FASTA records", generate_fasta, read_targets, (2_000, 20_000))
        for name, write in {"A3M rows": generate_a3m, "Stockholm rows": generate_stockholm}.items():
            measure_scaling(name, write, lambda path: parse_alignment(read_text(path)), (10_000, 100_000))


if __name__ == "__main__":
    typer.run(main)
