"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Targets = Annotated[
    list[Path],
    Argument(
        metavar="TARGETS...", help="FASTA, CSV, TSV, A3M, PDB or mmCIF files, directories, or - for standard input."
    ),
]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The directory to write to.")]
Msas = Annotated[
    list[Path] | None,
    Option("--msa", metavar="FILE", help="A target's alignment, in place of a search: A3M, Stockholm or FASTA."),
]
MsasOrDirectories = Annotated[
    list[Path] | None,
    Option(
        "--msa",
        metavar="PATH",
        help="A target's alignment, in place of a search: A3M, Stockholm or FASTA. Or a directory of them, named "
        "after their targets.",
    ),
]
Templates = Annotated[
    list[Path] | None, Option("--template", metavar="FILE", help="A related structure: PDB or mmCIF.")
]
Restraints = Annotated[
    list[Path] | None, Option("--restraints", metavar="FILE", help="Another predictor's npz, to merge with ours.")
]
Databases = Annotated[
    list[Path] | None,
    Option(
        "--database",
        metavar="PATH",
        help="A FASTA file, an HH-suite database, one from `database build`, or the name of a server's.",
    ),
]
MsaServer = Annotated[
    str | None, Option(metavar="URL", help="A ColabFold MSA server, to which the sequences are then sent.")
]
Server = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work to this orchestrator instead of running here.")
]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Cores to search and fold on.  [default: all]")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same models.")]
Chain = Annotated[str | None, Option(metavar="ID", help="The chain to use, in files that have several.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Engine = Annotated[
    str,
    Option(
        metavar="NAME",
        show_default=False,
        help="The all-atom engine: tmol or pyrosetta.  [default: tmol, or the server's FOLDLINE_ENGINE]",
    ),
]
NoTemplates = Annotated[bool, Option("--no-templates", help="Use no template, not even from the built-in library.")]
Residues = Annotated[str | None, Option(metavar="FIRST-LAST", help="Take this range alone, and keep its numbering.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Run the valid records, and list the others as failed.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace another sequence's result, or another command's models, in DIR.")
]
