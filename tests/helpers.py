import io
import os
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from biotite.structure.io.pdb import PDBFile

from foldline.core.bins import AXES, BinAxis
from foldline.core.geometry import Geometry
from foldline.core.sequence import AMINO_ACIDS
from foldline.core.template import Template
from foldline.structure.backbone import CA, compute_pair_geometry

DATA = Path(__file__).parent / "data"
EXAMPLE = Path(__file__).parents[1] / "examples/ubiquitin.fasta"
FOLDLINE = str(Path(sys.executable).with_name("foldline"))
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
TAIL = "SGSEQPSGKESPDTSQEGKPSNEDSTPQKSGESPAEQKGSTDPEKS"
S = "MDELAKRVEELLKSGNPEEAIRYAQEWLKR"


@dataclass(frozen=True)
class Protein:
    sequence: str
    backbone: np.ndarray
    geometry: Geometry


def build_geometry(backbone, angle_bins=36):
    """What a good predictor would say of this backbone."""
    maps = compute_pair_geometry(backbone)
    far = np.clip(1 / (1 + np.exp(np.minimum(2 * (19.5 - maps["dist"]), 50))), 1e-4, 1 - 1e-4)[..., None]
    arrays = {}
    for name, axis in AXES.items():
        if name == "dist":
            logits = -0.5 * ((axis.centres - np.minimum(maps[name], 20)[..., None]) / 0.6) ** 2
        else:
            centres = BinAxis(axis.lower, axis.upper, angle_bins // (2 if name == "phi" else 1)).centres
            logits = 12 * np.cos(centres - maps[name][..., None])
        p = np.exp(logits - logits.max(-1, keepdims=True))
        arrays[name] = np.concatenate([far, (1 - far) * p / p.sum(-1, keepdims=True)], -1).astype(np.float32)
    return Geometry(**arrays)


def format_pdb(atoms):
    file, text = PDBFile(), io.StringIO()
    file.set_structure(atoms)
    file.write(text)
    return text.getvalue()


def build_ca_backbone(ca):
    backbone = np.full((len(ca), 4, 3), np.nan)
    backbone[:, CA] = ca
    return backbone


def sample_ca_trace(curve):
    """A CA every 3.8 Å along it."""
    along = np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))
    return curve[np.searchsorted(along, np.arange(0, along[-1], 3.8))]


def build_trefoil():
    """Opened at its outermost point."""
    t = np.pi / 3 + np.linspace(0.1, 2 * np.pi - 0.1, 5000)
    return sample_ca_trace(
        9 * np.stack([np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)], 1)
    )


def generate_sequence(length, rng):
    return "".join(rng.choice(list(AMINO_ACIDS), length))


def mutate_sequence(sequence, mutation_rate, rng):
    return "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < mutation_rate else letter for letter in sequence)


def generate_family(sequence, size, rng, mutation_rate=0.2):
    """Each member descends from an earlier one, so that the far ones are found only by iterating."""
    members = [sequence]
    while len(members) <= size:
        members.append(mutate_sequence(members[rng.integers(len(members))], mutation_rate, rng))
    return members[1:]


def write_fasta(path, **groups):
    path.write_text(
        "".join(f">{name}{n}\n{sequence}\n" for name, members in groups.items() for n, sequence in enumerate(members))
    )
    return path


def build_template(protein, name="t", residues=slice(None), pvalue=1e-20):
    positions = np.arange(len(protein.sequence))[residues]
    matches = np.stack([positions, positions, np.full_like(positions, 4), np.full_like(positions, 9)], 1)
    return Template.from_matches(name, pvalue, len(protein.sequence), protein.sequence, protein.backbone, matches)


def run_foldline(*arguments, **options):
    return subprocess.run([FOLDLINE, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def run_in_process(*arguments):
    """Run a command without the cost of a new process, and return its status and output as `subprocess.run` does."""
    from foldline_services.cli.main import app
    from foldline_services.cli.status import run_command

    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), patch("signal.signal"), patch("gc.set_threshold"):
        status = run_command(lambda: app(list(map(str, arguments)), standalone_mode=False))
    return subprocess.CompletedProcess(arguments, status, stdout.buffer.getvalue().decode(), stderr.getvalue())


def run_foldline_checked(*arguments):
    result = run_foldline(*arguments)
    assert result.returncode == 0, result.stderr
    return result


def find_program(name):
    """Also where `make cluster-tools` puts them."""
    directories = [
        os.environ["PATH"],
        Path.home() / ".cache/foldline/tools/bin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, directories)))


def wait_until(condition, timeout_seconds=180, poll_interval_seconds=0.05):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(poll_interval_seconds)
    return result


def displace_segment(backbone, rows, by=3.0):
    """With a stretch pushed away from the centre, smoothly."""
    moved, outward = backbone.copy(), backbone[rows].mean((0, 1)) - backbone.mean((0, 1))
    profile = np.sin(np.linspace(0, np.pi, len(moved[rows])))
    moved[rows] += by * profile[:, None, None] * outward / np.linalg.norm(outward)
    return moved
