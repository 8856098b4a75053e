from foldline_api.v1 import common_pb2 as _common_pb2
from foldline_api.v1 import search_pb2 as _search_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PredictGeometryRequest(_message.Message):
    __slots__ = ("sequence", "msas", "templates", "restraints", "apart", "use_template_library")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MSAS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    APART_FIELD_NUMBER: _ClassVar[int]
    USE_TEMPLATE_LIBRARY_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    templates: _common_pb2.Artifact
    restraints: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    apart: bool
    use_template_library: bool
    def __init__(self, sequence: _Optional[str] = ..., msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., templates: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., restraints: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., apart: _Optional[bool] = ..., use_template_library: _Optional[bool] = ...) -> None: ...

class PredictGeometryResponse(_message.Message):
    __slots__ = ("restraints", "weights", "warnings", "template_regions", "without_templates", "templates", "template_hits", "notices")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_REGIONS_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_HITS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    restraints: _common_pb2.Artifact
    weights: _containers.ScalarMap[str, str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    template_regions: _containers.RepeatedCompositeFieldContainer[TemplateRegion]
    without_templates: _common_pb2.Artifact
    templates: _common_pb2.Artifact
    template_hits: _containers.RepeatedCompositeFieldContainer[_search_pb2.TemplateHit]
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    def __init__(self, restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., weights: _Optional[_Mapping[str, str]] = ..., warnings: _Optional[_Iterable[str]] = ..., template_regions: _Optional[_Iterable[_Union[TemplateRegion, _Mapping]]] = ..., without_templates: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., templates: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., template_hits: _Optional[_Iterable[_Union[_search_pb2.TemplateHit, _Mapping]]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ...) -> None: ...

class TemplateRegion(_message.Message):
    __slots__ = ("first", "last", "shares")
    class SharesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    first: int
    last: int
    shares: _containers.ScalarMap[str, float]
    def __init__(self, first: _Optional[int] = ..., last: _Optional[int] = ..., shares: _Optional[_Mapping[str, float]] = ...) -> None: ...
