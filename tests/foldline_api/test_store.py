import pytest

from foldline.core.artifacts import Artifact
from foldline.errors import FoldlineError, InputError, NotFoundError
from foldline.pipeline.codecs import decode_model, encode_model
from foldline_api.store import ObjectArtifactStore
from tests.helpers import UBIQUITIN, S


def test_equal_content_is_stored_once(tmp_path):
    store = ObjectArtifactStore(tmp_path / "a folder #1")
    artifact = store.write_artifact(b"abc")
    assert store.write_artifact(b"abc") == artifact
    assert artifact.sha256 == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180-2
    assert store.read_artifact(artifact) == b"abc"
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [artifact.sha256]


def test_store_distinguishes_corrupt_missing_and_invalid_artifacts(tmp_path):
    store = ObjectArtifactStore(tmp_path)
    artifact = store.write_artifact(b"abc")
    next(tmp_path.rglob(artifact.sha256)).write_bytes(b"ab")
    with pytest.raises(FoldlineError, match="damaged"):
        store.read_artifact(artifact)
    assert store.read_artifact(store.write_artifact(b"abc")) == b"abc"
    with pytest.raises(NotFoundError):
        store.read_artifact(Artifact(sha256="0" * 64))
    with pytest.raises(InputError):
        store.read_artifact(Artifact(sha256="../jobs.sqlite"))


def test_model_encoding_round_trips(ubiquitin_atoms):
    content = encode_model(UBIQUITIN, ubiquitin_atoms)
    assert decode_model(content, UBIQUITIN) == ubiquitin_atoms
    with pytest.raises(InputError):
        decode_model(b"no npz file", UBIQUITIN)
    with pytest.raises(InputError):
        decode_model(content, S)
