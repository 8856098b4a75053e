"""What a user can submit. The form and the JSON API both produce these models."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from foldline.pipeline.spec import MAX_NAME_LENGTH


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class TextFile(_StrictModel):
    """A file's name and its uncompressed text."""

    name: str = ""
    text: str


class _BaseRequest(_StrictModel):
    name: str = Field(default="", max_length=MAX_NAME_LENGTH)
    """The job's name. By default it is the FASTA header's first word, or the first model's file name."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The same seed gives the same result."""
    request_id: str = ""
    """Optional, such as a UUID. Repeating a request that has one returns the same jobs, and starts no others."""


class _SequenceRequest(_BaseRequest):
    sequences: str = ""
    """A bare sequence, FASTA records or a table. A colon joins the chains of one target."""
    sequence_files: list[TextFile] = []
    """More sequences, in the same formats."""


class PredictRequest(_SequenceRequest):
    """Predict structures, with one job for each target."""

    task: Literal["predict"]
    preset: Literal["fast", "standard", "paper"] = "standard"
    msas: list[TextFile] = []
    """Alignments. Each replaces the search of the targets that its query matches."""
    templates: list[TextFile] = []
    """PDB or mmCIF files, which are offered to every target."""


class DisorderRequest(_SequenceRequest):
    """Predict disordered regions."""

    task: Literal["disorder"]
    method: Literal["learned", "fast", "energy", "consensus"] = "learned"


class ModelRequest(_BaseRequest):
    """Score models, with one job for each sequence among them; or refine them, with one job for each model."""

    task: Literal["accuracy", "refine"]
    models: list[TextFile] = []
    """PDB or mmCIF files."""
    chain: str = ""
    """The chain to use, in files that have several."""
    msas: list[TextFile] = []
    """Alignments of the models' sequences, which replace the search."""


JobRequest = Annotated[PredictRequest | DisorderRequest | ModelRequest, Field(discriminator="task")]
