"""Generate the Python stubs of protos/, or with --check, fail if the committed ones are out of date."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STUBS_DIRECTORY = ROOT / "libs/foldline_api/v1"


def generate_stubs() -> dict[str, str]:
    """Return the source of each generated module, by file name."""
    proto_paths = sorted(str(path.relative_to(ROOT / "protos")) for path in ROOT.glob("protos/**/*.proto"))
    with tempfile.TemporaryDirectory() as output_directory:
        output_options = [f"--{kind}_out={output_directory}" for kind in ("python", "pyi", "grpc_python")]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", "-I.", *output_options, *proto_paths],
            cwd=ROOT / "protos",
            check=True,
        )
        # The proto package is foldline.v1, but the Python package `foldline` must not depend on gRPC.
        return {
            path.name: re.sub(
                r"(?m)(?:(?<=^from )|(?<=DESCRIPTOR, '))foldline\.v1", "foldline_api.v1", path.read_text()
            )
            for path in Path(output_directory, "foldline/v1").iterdir()
            if path.name != "common_pb2_grpc.py"
        }


def main() -> None:
    generated_stubs, committed_stubs = (
        generate_stubs(),
        {path.name: path.read_text() for path in STUBS_DIRECTORY.glob("*_pb2*.py*")},
    )
    if "--check" in sys.argv:
        if generated_stubs != committed_stubs:
            sys.exit("the stubs are out of date; run `make stubs`")
        return
    for name in committed_stubs:
        (STUBS_DIRECTORY / name).unlink()
    for name, text in generated_stubs.items():
        (STUBS_DIRECTORY / name).write_text(text)


if __name__ == "__main__":
    main()
