from foldline_api.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DisorderMethod(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DISORDER_METHOD_UNSPECIFIED: _ClassVar[DisorderMethod]
    DISORDER_METHOD_LEARNED: _ClassVar[DisorderMethod]
    DISORDER_METHOD_FAST: _ClassVar[DisorderMethod]
    DISORDER_METHOD_ENERGY: _ClassVar[DisorderMethod]
    DISORDER_METHOD_CONSENSUS: _ClassVar[DisorderMethod]

class DisorderFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DISORDER_FORMAT_UNSPECIFIED: _ClassVar[DisorderFormat]
    DISORDER_FORMAT_TSV: _ClassVar[DisorderFormat]
    DISORDER_FORMAT_CAID: _ClassVar[DisorderFormat]
    DISORDER_FORMAT_CASP: _ClassVar[DisorderFormat]
    DISORDER_FORMAT_ROSETTA: _ClassVar[DisorderFormat]
DISORDER_METHOD_UNSPECIFIED: DisorderMethod
DISORDER_METHOD_LEARNED: DisorderMethod
DISORDER_METHOD_FAST: DisorderMethod
DISORDER_METHOD_ENERGY: DisorderMethod
DISORDER_METHOD_CONSENSUS: DisorderMethod
DISORDER_FORMAT_UNSPECIFIED: DisorderFormat
DISORDER_FORMAT_TSV: DisorderFormat
DISORDER_FORMAT_CAID: DisorderFormat
DISORDER_FORMAT_CASP: DisorderFormat
DISORDER_FORMAT_ROSETTA: DisorderFormat

class PredictDisorderRequest(_message.Message):
    __slots__ = ("method", "format", "target", "fasta", "models", "energy_function", "per_structure", "events")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    FASTA_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FUNCTION_FIELD_NUMBER: _ClassVar[int]
    PER_STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    method: DisorderMethod
    format: DisorderFormat
    target: _common_pb2.Target
    fasta: _common_pb2.Artifact
    models: _containers.RepeatedCompositeFieldContainer[DisorderModel]
    energy_function: str
    per_structure: bool
    events: bool
    def __init__(self, method: _Optional[_Union[DisorderMethod, str]] = ..., format: _Optional[_Union[DisorderFormat, str]] = ..., target: _Optional[_Union[_common_pb2.Target, _Mapping]] = ..., fasta: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., models: _Optional[_Iterable[_Union[DisorderModel, _Mapping]]] = ..., energy_function: _Optional[str] = ..., per_structure: _Optional[bool] = ..., events: _Optional[bool] = ...) -> None: ...

class DisorderModel(_message.Message):
    __slots__ = ("name", "model", "energies")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ENERGIES_FIELD_NUMBER: _ClassVar[int]
    name: str
    model: _common_pb2.Artifact
    energies: _common_pb2.Artifact
    def __init__(self, name: _Optional[str] = ..., model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., energies: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...

class PredictDisorderResponse(_message.Message):
    __slots__ = ("table", "summary", "weights")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TABLE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    table: _common_pb2.Artifact
    summary: _common_pb2.Artifact
    weights: _containers.ScalarMap[str, str]
    def __init__(self, table: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., summary: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., weights: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ImportEnsembleRequest(_message.Message):
    __slots__ = ("files", "chain")
    FILES_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    chain: str
    def __init__(self, files: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., chain: _Optional[str] = ...) -> None: ...

class ImportEnsembleResponse(_message.Message):
    __slots__ = ("models", "notices")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[DisorderModel]
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    def __init__(self, models: _Optional[_Iterable[_Union[DisorderModel, _Mapping]]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ...) -> None: ...
