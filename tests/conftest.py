import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from biotite.structure.io.pdb import PDBFile
from hypothesis import settings

from foldline.formats.restraints import write_restraints
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm
from foldline.search.build import build_database
from foldline.structure.atoms import extract_backbone
from tests.helpers import (
    DATA,
    UBIQUITIN,
    Protein,
    build_geometry,
    find_program,
    generate_family,
    generate_sequence,
    write_fasta,
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A module's tests share servers and models, so they stay in one process."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time, and processes that name a test differently cannot share the run."""
    return argname if isinstance(val, bytes) else None


def _skip_unless_present(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    directory = Path(os.environ.get("FOLDLINE_SHARED", "../shared")).absolute()
    _skip_unless_present((directory / "data/casp").is_dir(), "the outside data; name its folder with FOLDLINE_SHARED")
    return directory


@pytest.fixture(scope="session")
def tmscore():
    _skip_unless_present(shutil.which("TMscore"), "the TMscore program (Debian: tm-align)")
    return "TMscore"


@pytest.fixture(scope="session")
def search_programs():
    _skip_unless_present(
        all(map(shutil.which, ("hhblits", "mmseqs", "clustalw"))), "the search programs (make programs)"
    )


@pytest.fixture(scope="session")
def program():
    def locate_program(name):
        _skip_unless_present(path := find_program(name), f"{name} (make cluster-tools)")
        return path

    return locate_program


@pytest.fixture(scope="session")
def swissprot():
    path = Path(os.environ.get("FOLDLINE_SWISSPROT", "~/.cache/foldline/swissprot.fasta")).expanduser().absolute()
    _skip_unless_present(path.is_file(), "Swiss-Prot (make swissprot)")
    return path


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    """Puts a shell script on the PATH, in a program's place."""
    directory = tmp_path / "bin"
    directory.mkdir()
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")

    def install_script(program, script):
        (directory / program).write_text(f"#!/bin/sh\n{script}\n")
        (directory / program).chmod(0o755)

    return install_script


@pytest.fixture(scope="session")
def ubiquitin_atoms():
    """One of Foldline's own models, standing in for a known structure."""
    return PDBFile.read(DATA / "ubiquitin_model.pdb").get_structure(model=1)


@pytest.fixture(scope="session")
def ubiquitin(ubiquitin_atoms):
    backbone = extract_backbone(ubiquitin_atoms).astype(np.float64)
    return Protein(UBIQUITIN, backbone, build_geometry(backbone))


@pytest.fixture(scope="session")
def hairpin(ubiquitin):
    """Ubiquitin's first 18 residues: the smallest job."""
    return Protein(UBIQUITIN[:18], ubiquitin.backbone[:18], build_geometry(ubiquitin.backbone[:18]))


@pytest.fixture
def hairpin_files(hairpin, tmp_path):
    (tmp_path / "hairpin.npz").write_bytes(write_restraints(hairpin.geometry))
    (tmp_path / "hairpin.fasta").write_text(f">hairpin\n{hairpin.sequence}\n")
    return tmp_path / "hairpin.npz", tmp_path / "hairpin.fasta"


@pytest.fixture(scope="session")
def family_fasta(tmp_path_factory):
    """Eighty relatives of ubiquitin, among unrelated sequences, at a path that is awkward for outside programs."""
    rng = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("-my data") / "family $x.fasta"
    return write_fasta(
        path, kin=generate_family(UBIQUITIN, 80, rng), other=[generate_sequence(150, rng) for _ in range(300)]
    )


@pytest.fixture(scope="session")
def hhsuite_directory(family_fasta, search_programs):
    build_database([family_fasta, DATA / "ubiquitin_model.pdb"], family_fasta.with_name("hh db"), hhsuite=True)
    return family_fasta.with_name("hh db")


@pytest.fixture(scope="session")
def predictor():
    return GeometryPredictor(locate_esm())


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDLINE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"
