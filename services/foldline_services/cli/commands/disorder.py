"""`foldline disorder`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from foldline_services.cli.options import Chain, Engine, Seed, Server, Workers

app = typer.Typer()


class StructureListCommand(TyperCommand):
    """--structures takes every word up to the next option, as a shell's wildcard gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeat the option before each of its values."""
        words, is_in_list = list[str](), False
        for word in args:
            if is_in_list and not word.startswith("-") and words[-1] != "--structures":
                words.append("--structures")
            is_in_list = word == "--structures" or (is_in_list and not word.startswith("-"))
            words.append(word)
        return super().parse_args(ctx, words)


@app.command(
    "disorder",
    cls=StructureListCommand,
    epilog="Example: foldline disorder proteome.fasta --method fast -o disorder.tsv",
)
def predict_disorder(
    targets: Annotated[
        list[Path] | None, Argument(metavar="[TARGETS]...", help="As for predict. Not needed with --structures.")
    ] = None,
    method: Annotated[
        Literal["learned", "fast", "energy", "consensus"] | None,
        Option(
            help="learned: the most accurate. fast: for proteomes. energy: ResidueDisorder. consensus: the models' "
            "RMSF.  [default: learned, or energy with --structures]"
        ),
    ] = None,
    models: Annotated[
        int | None, Option(min=1, max=2**31, metavar="N", help="Models to build.  [default: 100]")
    ] = None,
    structures: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Your own models instead: PDB or mmCIF, or a list of files.")
    ] = None,
    chain: Chain = None,
    per_structure: Annotated[bool, Option("--per-structure", help="Calls for each model, not their mean.")] = False,
    events: Annotated[
        Path | None, Option(metavar="FILE", help="The same, and write the trajectory's folding events there.")
    ] = None,
    output_format: Annotated[
        Literal["tsv", "caid", "casp", "rosetta", "html"] | None,
        Option(
            "--format",
            help="rosetta: the application's columns. html: a page of plots.  [default: tsv, or html for FILE.html]",
        ),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="[default: standard output]")] = None,
    seed: Seed = 0,
    engine: Engine = "",
    workers: Workers = None,
    server: Server = None,
) -> None:
    """Say which residues are disordered."""
    from foldline.pipeline.spec import create_spec
    from foldline_services.cli.disorder import run_disorder
    from foldline_services.cli.running import ExecutionOptions

    is_page = output_format == "html" or bool(not output_format and output and output.suffix.lower() == ".html")
    task = {
        "method": method or ("energy" if structures else "learned"),
        "format": "tsv" if is_page else output_format,
        "models": models,
        "chain": chain,
        "per_structure": per_structure or events is not None,
        "events": events is not None,
    }
    base = create_spec("disorder", task, seed=seed, engine=engine)
    run_disorder(base, targets or (), structures or (), output, events, is_page, ExecutionOptions(server, workers))
