from foldline_api.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SearchRequest(_message.Message):
    __slots__ = ("sequence", "msas", "templates", "databases", "skip_template_databases", "skip_unrelated_templates")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MSAS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    DATABASES_FIELD_NUMBER: _ClassVar[int]
    SKIP_TEMPLATE_DATABASES_FIELD_NUMBER: _ClassVar[int]
    SKIP_UNRELATED_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    templates: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    databases: _containers.RepeatedScalarFieldContainer[str]
    skip_template_databases: bool
    skip_unrelated_templates: bool
    def __init__(self, sequence: _Optional[str] = ..., msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., templates: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., databases: _Optional[_Iterable[str]] = ..., skip_template_databases: _Optional[bool] = ..., skip_unrelated_templates: _Optional[bool] = ...) -> None: ...

class SearchResponse(_message.Message):
    __slots__ = ("alignments", "notes", "templates", "template_hits", "warnings", "databases", "notices", "unused_templates")
    ALIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_HITS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    DATABASES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    UNUSED_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    alignments: _containers.RepeatedCompositeFieldContainer[Alignment]
    notes: _containers.RepeatedScalarFieldContainer[str]
    templates: _common_pb2.Artifact
    template_hits: _containers.RepeatedCompositeFieldContainer[TemplateHit]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    databases: _containers.RepeatedScalarFieldContainer[str]
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    unused_templates: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, alignments: _Optional[_Iterable[_Union[Alignment, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ..., templates: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., template_hits: _Optional[_Iterable[_Union[TemplateHit, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., databases: _Optional[_Iterable[str]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ..., unused_templates: _Optional[_Iterable[str]] = ...) -> None: ...

class ListDatabasesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDatabasesResponse(_message.Message):
    __slots__ = ("databases", "fingerprint")
    DATABASES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    databases: _containers.RepeatedScalarFieldContainer[str]
    fingerprint: str
    def __init__(self, databases: _Optional[_Iterable[str]] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class Alignment(_message.Message):
    __slots__ = ("a3m", "depth", "source")
    A3M_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    a3m: _common_pb2.Artifact
    depth: int
    source: str
    def __init__(self, a3m: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., depth: _Optional[int] = ..., source: _Optional[str] = ...) -> None: ...

class TemplateHit(_message.Message):
    __slots__ = ("name", "pvalue", "identity", "coverage")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PVALUE_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    name: str
    pvalue: float
    identity: float
    coverage: float
    def __init__(self, name: _Optional[str] = ..., pvalue: _Optional[float] = ..., identity: _Optional[float] = ..., coverage: _Optional[float] = ...) -> None: ...
