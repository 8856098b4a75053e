"""Fuzzes one reader with atheris. It may reject anything, but only with an InputError.

    python -m tests.fuzz.parsers fasta -max_total_time=60

Further options are libFuzzer's. A finding is saved as crash-* in the working directory; make it a test in
tests/foldline/formats/test_corrupt_files.py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["foldline", "foldline_api", "zipfile"]):
    from tests.fuzz.readers import READERS, run_ignoring_input_errors


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in READERS:
        sys.exit(f"{__doc__}\nReaders: {', '.join(READERS)}")
    read, samples = READERS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(samples):
            Path(corpus, str(number)).write_bytes(sample)
        atheris.Setup(
            [sys.argv[0], corpus, "-timeout=10", *sys.argv[2:]],
            lambda content: run_ignoring_input_errors(read, content),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
