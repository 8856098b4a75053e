from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Artifact(_message.Message):
    __slots__ = ("sha256", "size")
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    size: int
    def __init__(self, sha256: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class StructureFile(_message.Message):
    __slots__ = ("name", "content")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    content: Artifact
    def __init__(self, name: _Optional[str] = ..., content: _Optional[_Union[Artifact, _Mapping]] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ("name", "sequence", "header", "source_file", "first_residue_number", "replaced_residues", "notes", "chains")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FILE_FIELD_NUMBER: _ClassVar[int]
    FIRST_RESIDUE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    REPLACED_RESIDUES_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    CHAINS_FIELD_NUMBER: _ClassVar[int]
    name: str
    sequence: str
    header: str
    source_file: str
    first_residue_number: int
    replaced_residues: _containers.RepeatedCompositeFieldContainer[ReplacedResidue]
    notes: _containers.RepeatedScalarFieldContainer[str]
    chains: _containers.RepeatedCompositeFieldContainer[TargetChain]
    def __init__(self, name: _Optional[str] = ..., sequence: _Optional[str] = ..., header: _Optional[str] = ..., source_file: _Optional[str] = ..., first_residue_number: _Optional[int] = ..., replaced_residues: _Optional[_Iterable[_Union[ReplacedResidue, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ..., chains: _Optional[_Iterable[_Union[TargetChain, _Mapping]]] = ...) -> None: ...

class TargetChain(_message.Message):
    __slots__ = ("chain_id", "sequence", "first_residue_number")
    CHAIN_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FIRST_RESIDUE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    chain_id: str
    sequence: str
    first_residue_number: int
    def __init__(self, chain_id: _Optional[str] = ..., sequence: _Optional[str] = ..., first_residue_number: _Optional[int] = ...) -> None: ...

class ReplacedResidue(_message.Message):
    __slots__ = ("residue_number", "original", "replacement", "chain_id")
    RESIDUE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    CHAIN_ID_FIELD_NUMBER: _ClassVar[int]
    residue_number: int
    original: str
    replacement: str
    chain_id: str
    def __init__(self, residue_number: _Optional[int] = ..., original: _Optional[str] = ..., replacement: _Optional[str] = ..., chain_id: _Optional[str] = ...) -> None: ...

class Violation(_message.Message):
    __slots__ = ("kind", "message")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    kind: str
    message: str
    def __init__(self, kind: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ("kind", "message")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    kind: str
    message: str
    def __init__(self, kind: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...
