import datetime

from foldline_api.v1 import common_pb2 as _common_pb2
from foldline_api.v1 import disorder_pb2 as _disorder_pb2
from foldline_api.v1 import refinement_pb2 as _refinement_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Preset(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PRESET_UNSPECIFIED: _ClassVar[Preset]
    PRESET_FAST: _ClassVar[Preset]
    PRESET_STANDARD: _ClassVar[Preset]
    PRESET_PAPER: _ClassVar[Preset]

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    JOB_STATE_QUEUED: _ClassVar[JobState]
    JOB_STATE_RUNNING: _ClassVar[JobState]
    JOB_STATE_SUCCEEDED: _ClassVar[JobState]
    JOB_STATE_FAILED: _ClassVar[JobState]
    JOB_STATE_CANCELLED: _ClassVar[JobState]
PRESET_UNSPECIFIED: Preset
PRESET_FAST: Preset
PRESET_STANDARD: Preset
PRESET_PAPER: Preset
JOB_STATE_UNSPECIFIED: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_SUCCEEDED: JobState
JOB_STATE_FAILED: JobState
JOB_STATE_CANCELLED: JobState

class JobSpec(_message.Message):
    __slots__ = ("target", "seed", "engine", "databases", "deadline", "no_templates", "reuse_job_id", "predict", "geometry", "fold", "search", "accuracy", "disorder", "refine")
    TARGET_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    DATABASES_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    NO_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    REUSE_JOB_ID_FIELD_NUMBER: _ClassVar[int]
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_FIELD_NUMBER: _ClassVar[int]
    FOLD_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    DISORDER_FIELD_NUMBER: _ClassVar[int]
    REFINE_FIELD_NUMBER: _ClassVar[int]
    target: _common_pb2.Target
    seed: int
    engine: str
    databases: _containers.RepeatedScalarFieldContainer[str]
    deadline: _timestamp_pb2.Timestamp
    no_templates: bool
    reuse_job_id: str
    predict: PredictTask
    geometry: GeometryTask
    fold: FoldTask
    search: SearchTask
    accuracy: AccuracyTask
    disorder: DisorderTask
    refine: RefineTask
    def __init__(self, target: _Optional[_Union[_common_pb2.Target, _Mapping]] = ..., seed: _Optional[int] = ..., engine: _Optional[str] = ..., databases: _Optional[_Iterable[str]] = ..., deadline: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., no_templates: _Optional[bool] = ..., reuse_job_id: _Optional[str] = ..., predict: _Optional[_Union[PredictTask, _Mapping]] = ..., geometry: _Optional[_Union[GeometryTask, _Mapping]] = ..., fold: _Optional[_Union[FoldTask, _Mapping]] = ..., search: _Optional[_Union[SearchTask, _Mapping]] = ..., accuracy: _Optional[_Union[AccuracyTask, _Mapping]] = ..., disorder: _Optional[_Union[DisorderTask, _Mapping]] = ..., refine: _Optional[_Union[RefineTask, _Mapping]] = ...) -> None: ...

class PredictTask(_message.Message):
    __slots__ = ("preset", "msas", "templates", "restraints", "disorder", "refinement", "corrected", "reference", "reference_chain", "skip_unrelated_templates")
    PRESET_FIELD_NUMBER: _ClassVar[int]
    MSAS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    DISORDER_FIELD_NUMBER: _ClassVar[int]
    REFINEMENT_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_CHAIN_FIELD_NUMBER: _ClassVar[int]
    SKIP_UNRELATED_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    preset: Preset
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    templates: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    restraints: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    disorder: _disorder_pb2.DisorderMethod
    refinement: _refinement_pb2.RefinementOptions
    corrected: bool
    reference: _common_pb2.StructureFile
    reference_chain: str
    skip_unrelated_templates: bool
    def __init__(self, preset: _Optional[_Union[Preset, str]] = ..., msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., templates: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., restraints: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., disorder: _Optional[_Union[_disorder_pb2.DisorderMethod, str]] = ..., refinement: _Optional[_Union[_refinement_pb2.RefinementOptions, _Mapping]] = ..., corrected: _Optional[bool] = ..., reference: _Optional[_Union[_common_pb2.StructureFile, _Mapping]] = ..., reference_chain: _Optional[str] = ..., skip_unrelated_templates: _Optional[bool] = ...) -> None: ...

class GeometryTask(_message.Message):
    __slots__ = ("msas", "templates", "restraints", "skip_unrelated_templates")
    MSAS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    SKIP_UNRELATED_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    templates: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    restraints: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    skip_unrelated_templates: bool
    def __init__(self, msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., templates: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., restraints: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., skip_unrelated_templates: _Optional[bool] = ...) -> None: ...

class SearchTask(_message.Message):
    __slots__ = ("msas", "templates", "skip_unrelated_templates")
    MSAS_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    SKIP_UNRELATED_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    templates: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    skip_unrelated_templates: bool
    def __init__(self, msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., templates: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., skip_unrelated_templates: _Optional[bool] = ...) -> None: ...

class FoldTask(_message.Message):
    __slots__ = ("restraints", "models", "skip_relax")
    RESTRAINTS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    SKIP_RELAX_FIELD_NUMBER: _ClassVar[int]
    restraints: _common_pb2.Artifact
    models: int
    skip_relax: bool
    def __init__(self, restraints: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., models: _Optional[int] = ..., skip_relax: _Optional[bool] = ...) -> None: ...

class AccuracyTask(_message.Message):
    __slots__ = ("models", "msas", "chain", "coarse", "estograms")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    MSAS_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    COARSE_FIELD_NUMBER: _ClassVar[int]
    ESTOGRAMS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    chain: str
    coarse: bool
    estograms: bool
    def __init__(self, models: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., chain: _Optional[str] = ..., coarse: _Optional[bool] = ..., estograms: _Optional[bool] = ...) -> None: ...

class RefineTask(_message.Message):
    __slots__ = ("model", "msas", "chain", "options")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MSAS_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    model: _common_pb2.StructureFile
    msas: _containers.RepeatedCompositeFieldContainer[_common_pb2.Artifact]
    chain: str
    options: _refinement_pb2.RefinementOptions
    def __init__(self, model: _Optional[_Union[_common_pb2.StructureFile, _Mapping]] = ..., msas: _Optional[_Iterable[_Union[_common_pb2.Artifact, _Mapping]]] = ..., chain: _Optional[str] = ..., options: _Optional[_Union[_refinement_pb2.RefinementOptions, _Mapping]] = ...) -> None: ...

class DisorderTask(_message.Message):
    __slots__ = ("method", "format", "fasta", "models", "structures", "chain", "per_structure", "events")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    FASTA_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    STRUCTURES_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    PER_STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    method: _disorder_pb2.DisorderMethod
    format: _disorder_pb2.DisorderFormat
    fasta: _common_pb2.Artifact
    models: int
    structures: _containers.RepeatedCompositeFieldContainer[_common_pb2.StructureFile]
    chain: str
    per_structure: bool
    events: bool
    def __init__(self, method: _Optional[_Union[_disorder_pb2.DisorderMethod, str]] = ..., format: _Optional[_Union[_disorder_pb2.DisorderFormat, str]] = ..., fasta: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ..., models: _Optional[int] = ..., structures: _Optional[_Iterable[_Union[_common_pb2.StructureFile, _Mapping]]] = ..., chain: _Optional[str] = ..., per_structure: _Optional[bool] = ..., events: _Optional[bool] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("id", "spec", "state", "create_time", "stage", "finished_stages", "error", "files", "warnings", "unused_templates", "owner", "queue_position", "start_time", "end_time", "mean_plddt", "has_violations")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _common_pb2.Artifact
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    FINISHED_STAGES_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    UNUSED_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    QUEUE_POSITION_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    MEAN_PLDDT_FIELD_NUMBER: _ClassVar[int]
    HAS_VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    id: str
    spec: JobSpec
    state: JobState
    create_time: _timestamp_pb2.Timestamp
    stage: str
    finished_stages: _containers.RepeatedCompositeFieldContainer[StageTime]
    error: str
    files: _containers.MessageMap[str, _common_pb2.Artifact]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    unused_templates: _containers.RepeatedScalarFieldContainer[str]
    owner: str
    queue_position: int
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    mean_plddt: float
    has_violations: bool
    def __init__(self, id: _Optional[str] = ..., spec: _Optional[_Union[JobSpec, _Mapping]] = ..., state: _Optional[_Union[JobState, str]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., stage: _Optional[str] = ..., finished_stages: _Optional[_Iterable[_Union[StageTime, _Mapping]]] = ..., error: _Optional[str] = ..., files: _Optional[_Mapping[str, _common_pb2.Artifact]] = ..., warnings: _Optional[_Iterable[str]] = ..., unused_templates: _Optional[_Iterable[str]] = ..., owner: _Optional[str] = ..., queue_position: _Optional[int] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., mean_plddt: _Optional[float] = ..., has_violations: _Optional[bool] = ...) -> None: ...

class User(_message.Message):
    __slots__ = ("name", "is_administrator", "is_anonymous", "unfinished_job_count", "max_unfinished_jobs", "stored_bytes", "max_stored_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IS_ADMINISTRATOR_FIELD_NUMBER: _ClassVar[int]
    IS_ANONYMOUS_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_JOB_COUNT_FIELD_NUMBER: _ClassVar[int]
    MAX_UNFINISHED_JOBS_FIELD_NUMBER: _ClassVar[int]
    STORED_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_STORED_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    is_administrator: bool
    is_anonymous: bool
    unfinished_job_count: int
    max_unfinished_jobs: int
    stored_bytes: int
    max_stored_bytes: int
    def __init__(self, name: _Optional[str] = ..., is_administrator: _Optional[bool] = ..., is_anonymous: _Optional[bool] = ..., unfinished_job_count: _Optional[int] = ..., max_unfinished_jobs: _Optional[int] = ..., stored_bytes: _Optional[int] = ..., max_stored_bytes: _Optional[int] = ...) -> None: ...

class GetUserRequest(_message.Message):
    __slots__ = ("include_usage",)
    INCLUDE_USAGE_FIELD_NUMBER: _ClassVar[int]
    include_usage: bool
    def __init__(self, include_usage: _Optional[bool] = ...) -> None: ...

class GetUserResponse(_message.Message):
    __slots__ = ("user",)
    USER_FIELD_NUMBER: _ClassVar[int]
    user: User
    def __init__(self, user: _Optional[_Union[User, _Mapping]] = ...) -> None: ...

class StageTime(_message.Message):
    __slots__ = ("stage", "seconds")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    stage: str
    seconds: float
    def __init__(self, stage: _Optional[str] = ..., seconds: _Optional[float] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ("version", "databases", "stages", "engine", "fingerprint", "limits")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DATABASES_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    version: str
    databases: _containers.RepeatedScalarFieldContainer[str]
    stages: _containers.RepeatedScalarFieldContainer[str]
    engine: str
    fingerprint: str
    limits: ServerLimits
    def __init__(self, version: _Optional[str] = ..., databases: _Optional[_Iterable[str]] = ..., stages: _Optional[_Iterable[str]] = ..., engine: _Optional[str] = ..., fingerprint: _Optional[str] = ..., limits: _Optional[_Union[ServerLimits, _Mapping]] = ...) -> None: ...

class ServerLimits(_message.Message):
    __slots__ = ("min_sequence_length", "max_sequence_length", "max_disorder_sequence_length", "max_models", "max_files", "max_upload_bytes", "max_unfinished_jobs")
    MIN_SEQUENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_SEQUENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_DISORDER_SEQUENCE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_MODELS_FIELD_NUMBER: _ClassVar[int]
    MAX_FILES_FIELD_NUMBER: _ClassVar[int]
    MAX_UPLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_UNFINISHED_JOBS_FIELD_NUMBER: _ClassVar[int]
    min_sequence_length: int
    max_sequence_length: int
    max_disorder_sequence_length: int
    max_models: int
    max_files: int
    max_upload_bytes: int
    max_unfinished_jobs: int
    def __init__(self, min_sequence_length: _Optional[int] = ..., max_sequence_length: _Optional[int] = ..., max_disorder_sequence_length: _Optional[int] = ..., max_models: _Optional[int] = ..., max_files: _Optional[int] = ..., max_upload_bytes: _Optional[int] = ..., max_unfinished_jobs: _Optional[int] = ...) -> None: ...

class UploadArtifactRequest(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

class UploadArtifactResponse(_message.Message):
    __slots__ = ("artifact",)
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    artifact: _common_pb2.Artifact
    def __init__(self, artifact: _Optional[_Union[_common_pb2.Artifact, _Mapping]] = ...) -> None: ...

class SubmitJobRequest(_message.Message):
    __slots__ = ("spec", "request_id")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    spec: JobSpec
    request_id: str
    def __init__(self, spec: _Optional[_Union[JobSpec, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class SubmitJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class GetJobRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class GetJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class WatchJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "query")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    query: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., query: _Optional[str] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CancelJobRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class CancelJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class DeleteJobRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteJobResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FetchFileRequest(_message.Message):
    __slots__ = ("job_id", "name")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    name: str
    def __init__(self, job_id: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class FetchFileResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...
