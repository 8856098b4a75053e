from foldline_api.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RefineGeometryRequest(_message.Message):
    __slots__ = ("sequence", "predictions", "models")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    predictions: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    models: _containers.RepeatedCompositeFieldContainer[EstimatedModel]
    def __init__(self, sequence: _Optional[str] = ..., predictions: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., models: _Optional[_Iterable[_Union[EstimatedModel, _Mapping]]] = ...) -> None: ...

class EstimatedModel(_message.Message):
    __slots__ = ("model", "estimate")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    estimate: _common_pb2.Artifact
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., estimate: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...

class RefineGeometryResponse(_message.Message):
    __slots__ = ("restraints", "weights")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    restraints: _common_pb2.Artifact
    weights: _containers.ScalarMap[str, str]
    def __init__(self, restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., weights: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CorrectModelsRequest(_message.Message):
    __slots__ = ("sequence", "restraints", "models", "peers")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    restraints: _common_pb2.Artifact
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    peers: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    def __init__(self, sequence: _Optional[str] = ..., restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., peers: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ...) -> None: ...

class CorrectModelsResponse(_message.Message):
    __slots__ = ("models", "weights")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MODELS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    weights: _containers.ScalarMap[str, str]
    def __init__(self, models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., weights: _Optional[_Mapping[str, str]] = ...) -> None: ...
