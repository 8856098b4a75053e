from foldline_api.v1 import common_pb2 as _common_pb2
from foldline_api.v1 import trrefine_pb2 as _trrefine_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RefinementProtocol(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFINEMENT_PROTOCOL_UNSPECIFIED: _ClassVar[RefinementProtocol]
    REFINEMENT_PROTOCOL_STANDARD: _ClassVar[RefinementProtocol]
    REFINEMENT_PROTOCOL_EXPERIMENTAL: _ClassVar[RefinementProtocol]

class RefinementEffort(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFINEMENT_EFFORT_UNSPECIFIED: _ClassVar[RefinementEffort]
    REFINEMENT_EFFORT_LAPTOP: _ClassVar[RefinementEffort]
    REFINEMENT_EFFORT_PAPER: _ClassVar[RefinementEffort]
REFINEMENT_PROTOCOL_UNSPECIFIED: RefinementProtocol
REFINEMENT_PROTOCOL_STANDARD: RefinementProtocol
REFINEMENT_PROTOCOL_EXPERIMENTAL: RefinementProtocol
REFINEMENT_EFFORT_UNSPECIFIED: RefinementEffort
REFINEMENT_EFFORT_LAPTOP: RefinementEffort
REFINEMENT_EFFORT_PAPER: RefinementEffort

class RefinementOptions(_message.Message):
    __slots__ = ("protocol", "effort")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    EFFORT_FIELD_NUMBER: _ClassVar[int]
    protocol: RefinementProtocol
    effort: RefinementEffort
    def __init__(self, protocol: _Optional[_Union[RefinementProtocol, str]] = ..., effort: _Optional[_Union[RefinementEffort, str]] = ...) -> None: ...

class RefinementInput(_message.Message):
    __slots__ = ("sequence", "restraints", "start", "peers", "own", "seed", "options")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    restraints: _common_pb2.Artifact
    start: _common_pb2.Artifact
    peers: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    own: bool
    seed: int
    options: RefinementOptions
    def __init__(self, sequence: _Optional[str] = ..., restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., start: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., peers: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., own: _Optional[bool] = ..., seed: _Optional[int] = ..., options: _Optional[_Union[RefinementOptions, _Mapping]] = ...) -> None: ...

class PoolMember(_message.Message):
    __slots__ = ("model", "lddt", "uses")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    LDDT_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    lddt: float
    uses: int
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., lddt: _Optional[float] = ..., uses: _Optional[int] = ...) -> None: ...

class Proposal(_message.Message):
    __slots__ = ("parent", "partner", "aggressive")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    PARTNER_FIELD_NUMBER: _ClassVar[int]
    AGGRESSIVE_FIELD_NUMBER: _ClassVar[int]
    parent: _trrefine_pb2.EstimatedModel
    partner: _trrefine_pb2.EstimatedModel
    aggressive: bool
    def __init__(self, parent: _Optional[_Union[_trrefine_pb2.EstimatedModel, _Mapping]] = ..., partner: _Optional[_Union[_trrefine_pb2.EstimatedModel, _Mapping]] = ..., aggressive: _Optional[bool] = ...) -> None: ...

class AdvancePoolRequest(_message.Message):
    __slots__ = ("input", "iteration", "pool", "newcomers")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    ITERATION_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    NEWCOMERS_FIELD_NUMBER: _ClassVar[int]
    input: RefinementInput
    iteration: int
    pool: _containers.RepeatedCompositeFieldContainer[PoolMember]
    newcomers: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    def __init__(self, input: _Optional[_Union[RefinementInput, _Mapping]] = ..., iteration: _Optional[int] = ..., pool: _Optional[_Iterable[_Union[PoolMember, _Mapping]]] = ..., newcomers: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ...) -> None: ...

class AdvancePoolResponse(_message.Message):
    __slots__ = ("pool", "proposals")
    POOL_FIELD_NUMBER: _ClassVar[int]
    PROPOSALS_FIELD_NUMBER: _ClassVar[int]
    pool: _containers.RepeatedCompositeFieldContainer[PoolMember]
    proposals: _containers.RepeatedCompositeFieldContainer[Proposal]
    def __init__(self, pool: _Optional[_Iterable[_Union[PoolMember, _Mapping]]] = ..., proposals: _Optional[_Iterable[_Union[Proposal, _Mapping]]] = ...) -> None: ...

class AnnealModelsRequest(_message.Message):
    __slots__ = ("input", "round", "models")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    input: RefinementInput
    round: int
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    def __init__(self, input: _Optional[_Union[RefinementInput, _Mapping]] = ..., round: _Optional[int] = ..., models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ...) -> None: ...

class AnnealModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    def __init__(self, models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ...) -> None: ...

class ConcludePoolRequest(_message.Message):
    __slots__ = ("input", "models")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    input: RefinementInput
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    def __init__(self, input: _Optional[_Union[RefinementInput, _Mapping]] = ..., models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ...) -> None: ...

class ConcludePoolResponse(_message.Message):
    __slots__ = ("models", "kept_start", "start_lddt", "candidate_lddt", "margin", "weights")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MODELS_FIELD_NUMBER: _ClassVar[int]
    KEPT_START_FIELD_NUMBER: _ClassVar[int]
    START_LDDT_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_LDDT_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    kept_start: bool
    start_lddt: float
    candidate_lddt: float
    margin: float
    weights: _containers.ScalarMap[str, str]
    def __init__(self, models: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., kept_start: _Optional[bool] = ..., start_lddt: _Optional[float] = ..., candidate_lddt: _Optional[float] = ..., margin: _Optional[float] = ..., weights: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ImportStartRequest(_message.Message):
    __slots__ = ("sequence", "file", "chain")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    file: _common_pb2.StructureFile
    chain: str
    def __init__(self, sequence: _Optional[str] = ..., file: _Optional[_Union[_common_pb2.StructureFile, _Mapping]] = ..., chain: _Optional[str] = ...) -> None: ...

class ImportStartResponse(_message.Message):
    __slots__ = ("model", "notices")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    notices: _containers.RepeatedCompositeFieldContainer[_common_pb2.Notice]
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., notices: _Optional[_Iterable[_Union[_common_pb2.Notice, _Mapping]]] = ...) -> None: ...

class SplitDomainsRequest(_message.Message):
    __slots__ = ("sequence", "model")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    model: _common_pb2.Artifact
    def __init__(self, sequence: _Optional[str] = ..., model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...

class SplitDomainsResponse(_message.Message):
    __slots__ = ("domains",)
    DOMAINS_FIELD_NUMBER: _ClassVar[int]
    domains: _containers.RepeatedCompositeFieldContainer[DomainModel]
    def __init__(self, domains: _Optional[_Iterable[_Union[DomainModel, _Mapping]]] = ...) -> None: ...

class DomainModel(_message.Message):
    __slots__ = ("model", "ranges", "obstacle")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    OBSTACLE_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    ranges: _containers.RepeatedCompositeFieldContainer[DomainRange]
    obstacle: str
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., ranges: _Optional[_Iterable[_Union[DomainRange, _Mapping]]] = ..., obstacle: _Optional[str] = ...) -> None: ...

class DomainRange(_message.Message):
    __slots__ = ("first", "last")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    first: int
    last: int
    def __init__(self, first: _Optional[int] = ..., last: _Optional[int] = ...) -> None: ...

class JoinDomainsRequest(_message.Message):
    __slots__ = ("sequence", "model", "domains")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DOMAINS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    model: _common_pb2.Artifact
    domains: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    def __init__(self, sequence: _Optional[str] = ..., model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., domains: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ...) -> None: ...

class JoinDomainsResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.Artifact
    def __init__(self, model: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...
