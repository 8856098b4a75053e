"""The commands that write CASP's files."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from foldline.formats.confidence_scales import ConfidenceScale

app = typer.Typer()
export_app = typer.Typer(rich_markup_mode=None, help="Print results in CASP's formats, which CAMEO takes too.")
app.add_typer(export_app, name="export")

_Directory = Annotated[Path, Argument(metavar="DIR", help="One target's output directory.")]
_Target = Annotated[str | None, Option(metavar="NAME", help="CASP's name for the target.  [default: its own]")]
_Author = Annotated[str, Option(metavar="CODE", help="The group's registration code.")]


@export_app.command("ts", epilog="Example: foldline export ts out/T1024 --author 1234-5678-9012 >T1024.ts")
def print_ts(
    result_directory: _Directory,
    target: _Target = None,
    author: _Author = "Foldline",
    scale: Annotated[
        ConfidenceScale, Option(help="Of the B-factor: pLDDT from 0 to 100, from 0 to 1, or error in Å.")
    ] = ConfidenceScale.plddt,
) -> None:
    """The five best models."""
    from foldline_services.cli.export import export_ts

    print(export_ts(result_directory, target, author, scale), end="")


@export_app.command("rr", epilog="Example: foldline export rr out/T1024 --distances >T1024.rr")
def print_rr(
    result_directory: _Directory,
    target: _Target = None,
    author: _Author = "Foldline",
    distances: Annotated[bool, Option("--distances", help="Add CASP14's ten distance bins: RMODE 2.")] = False,
) -> None:
    """The predicted contacts."""
    from foldline_services.cli.export import export_rr

    print(export_rr(result_directory, target, author, distances), end="")


@export_app.command("qa", epilog="Example: foldline export qa scores.json --target T1024 --length 408 >T1024.qa")
def print_qa(
    scores: Annotated[Path, Argument(metavar="SCORES.json", help="What `foldline accuracy --json` printed.")],
    target: Annotated[str, Option(metavar="NAME", help="CASP's name for the target.")],
    author: _Author = "Foldline",
    length: Annotated[
        int | None,
        Option(min=1, max=9999, metavar="N", help="The target's length, to add each residue's error: QMODE 2."),
    ] = None,
    stage: Annotated[int, Option(min=1, max=2, metavar="N", help="CASP's first or second set of models.")] = 1,
) -> None:
    """The estimated accuracy of anyone's models."""
    from foldline_services.cli.export import export_qa

    print(export_qa(scores, target, author, length, stage), end="")
