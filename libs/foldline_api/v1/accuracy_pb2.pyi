from foldline_api.v1 import common_pb2 as _common_pb2
from foldline_api.v1 import trrefine_pb2 as _trrefine_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EstimateAccuracyRequest(_message.Message):
    __slots__ = ("sequence", "restraints", "models", "coarse", "estograms", "own")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    COARSE_FIELD_NUMBER: _ClassVar[int]
    ESTOGRAMS_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    restraints: _common_pb2.Artifact
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    coarse: bool
    estograms: bool
    own: bool
    def __init__(self, sequence: _Optional[str] = ..., restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., coarse: _Optional[bool] = ..., estograms: _Optional[bool] = ..., own: _Optional[bool] = ...) -> None: ...

class EstimateAccuracyResponse(_message.Message):
    __slots__ = ("models", "weights", "warnings", "notices")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MODELS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelAccuracy]
    weights: _containers.ScalarMap[str, str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelAccuracy, _Mapping]]] = ..., weights: _Optional[_Mapping[str, str]] = ..., warnings: _Optional[_Iterable[str]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ...) -> None: ...

class ModelAccuracy(_message.Message):
    __slots__ = ("lddt", "estimate", "faults", "violations")
    LDDT_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    lddt: float
    estimate: _common_pb2.Artifact
    faults: _containers.RepeatedScalarFieldContainer[str]
    violations: _containers.RepeatedCompositeFieldContainer[_common_pb2.Violation]
    def __init__(self, lddt: _Optional[float] = ..., estimate: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., faults: _Optional[_Iterable[str]] = ..., violations: _Optional[_Iterable[_Union[_common_pb2.Violation, _Mapping]]] = ...) -> None: ...

class ImportModelsRequest(_message.Message):
    __slots__ = ("sequence", "files", "chain")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    files: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    chain: str
    def __init__(self, sequence: _Optional[str] = ..., files: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., chain: _Optional[str] = ...) -> None: ...

class ImportModelsResponse(_message.Message):
    __slots__ = ("models", "notices")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    def __init__(self, models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ...) -> None: ...

class ClusterModelsRequest(_message.Message):
    __slots__ = ("sequence", "models", "count")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    count: int
    def __init__(self, sequence: _Optional[str] = ..., models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., count: _Optional[int] = ...) -> None: ...

class ClusterModelsResponse(_message.Message):
    __slots__ = ("indices",)
    INDICES_FIELD_NUMBER: _ClassVar[int]
    indices: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, indices: _Optional[_Iterable[int]] = ...) -> None: ...

class WriteResultRequest(_message.Message):
    __slots__ = ("draft_json", "models", "files", "templates", "reference", "start", "chain")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _common_pb2.Artifact
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...
    DRAFT_JSON_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    draft_json: str
    models: _containers.RepeatedCompositeFieldContainer[_trrefine_pb2.EstimatedModel]
    files: _containers.MessageMap[str, _common_pb2.Artifact]
    templates: _common_pb2.Artifact
    reference: _common_pb2.StructureFile
    start: _common_pb2.StructureFile
    chain: str
    def __init__(self, draft_json: _Optional[str] = ..., models: _Optional[_Iterable[_Union[_trrefine_pb2.EstimatedModel, _Mapping]]] = ..., files: _Optional[_Mapping[str, _common_pb2.Artifact]] = ..., templates: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., reference: _Optional[_Union[_common_pb2.StructureFile, _Mapping]] = ..., start: _Optional[_Union[_common_pb2.StructureFile, _Mapping]] = ..., chain: _Optional[str] = ...) -> None: ...

class WriteResultResponse(_message.Message):
    __slots__ = ("files", "notices")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _common_pb2.Artifact
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...
    FILES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.MessageMap[str, _common_pb2.Artifact]
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    def __init__(self, files: _Optional[_Mapping[str, _common_pb2.Artifact]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ...) -> None: ...

class WriteScoresRequest(_message.Message):
    __slots__ = ("draft_json", "files", "chain", "accuracies")
    DRAFT_JSON_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    ACCURACIES_FIELD_NUMBER: _ClassVar[int]
    draft_json: str
    files: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    chain: str
    accuracies: _containers.RepeatedCompositeFieldContainer[ModelAccuracy]
    def __init__(self, draft_json: _Optional[str] = ..., files: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., chain: _Optional[str] = ..., accuracies: _Optional[_Iterable[_Union[ModelAccuracy, _Mapping]]] = ...) -> None: ...

class WriteScoresResponse(_message.Message):
    __slots__ = ("files",)
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _common_pb2.Artifact
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.MessageMap[str, _common_pb2.Artifact]
    def __init__(self, files: _Optional[_Mapping[str, _common_pb2.Artifact]] = ...) -> None: ...
