"""From the submission form's fields to a job request."""

import uuid
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile

from foldline.core.sequence import check_length
from foldline.core.target import CHAIN_SEPARATOR
from foldline.errors import InputError, TooLargeError
from foldline.formats.fasta_syntax import iter_records
from foldline.formats.text import decode_text
from foldline_services.web.form_errors import FormError
from foldline_services.web.job_requests import DisorderRequest, JobRequest, ModelRequest, PredictRequest, TextFile

_REQUEST_CLASSES: dict[str, type[JobRequest]] = {
    "predict": PredictRequest,
    "accuracy": ModelRequest,
    "refine": ModelRequest,
    "disorder": DisorderRequest,
}
_FILE_FIELDS = ("sequence_files", "models", "msas", "templates")
_TEXT_DEFAULTS = {"task": "predict", "name": "", "preset": "standard", "method": "learned", "chain": "", "seed": "0"}


def get_form_values(form: FormData) -> dict[str, Any]:
    """Return the text fields of `form` or their defaults, with `chains` as pairs of a sequence and a copy count."""

    def get_texts(field: str) -> list[str]:
        return [value for value in form.getlist(field) if isinstance(value, str)]

    defaults = _TEXT_DEFAULTS | {"request_id": str(uuid.uuid4())}
    values = {field: next(iter(get_texts(field)), "").strip() or default for field, default in defaults.items()}
    return values | {"chains": list(zip_longest(get_texts("sequences") or [""], get_texts("copies"), fillvalue=""))}


def _join_chains(chains: list[tuple[str, str]], errors: FormError) -> str:
    """Return one FASTA record whose chains are joined by colons. One copy of one chain is returned unchanged."""
    chains = [(text, copies.strip() or "1") for text, copies in chains if text.strip()]
    if [copies for _, copies in chains] in ([], ["1"]):
        return chains[0][0] if chains else ""
    headers, sequences, residue_count = [], [], 0
    for number, (text, copies) in enumerate(chains, 1):
        with errors.collect_errors("sequences", f"chain {number}"):
            if not (copies.isdecimal() and len(copies) < 10 and int(copies)):
                raise InputError(f"copies: expected a whole number of 1 or more, got {copies!r}")
            if len(chain_records := list(iter_records(text))) != 1:
                raise InputError(f"expected 1 sequence for a chain of a complex, got {len(chain_records)}")
            header, lines = chain_records[0]
            sequence = "\n".join(lines).rstrip("*")
            residue_count += int(copies) * max(sum(map(str.isalpha, sequence)), 1)
            check_length(residue_count, 1)  # before the copies are allocated
            headers.append(header)
            sequences += [" ".join(sequence.split())] * int(copies)
    header = next(filter(None, headers), None)
    return (f">{header}\n" if header else "") + f" {CHAIN_SEPARATOR} ".join(sequences)


def parse_form(form: FormData, max_text_length: int, errors: FormError) -> JobRequest:
    """Return the request that `form` describes, without the values whose messages were added to `errors`.

    Raises TooLargeError if the files decompress to more than `max_text_length` characters in total.
    """
    values = get_form_values(form)
    if (request_class := _REQUEST_CLASSES.get(values["task"])) is None:
        raise InputError(f"task: expected one of {', '.join(_REQUEST_CLASSES)}, got {values['task']!r}")
    chains = values.pop("chains")
    values["sequences"] = _join_chains(chains, errors) if request_class is PredictRequest else chains[0][0]
    text_length = 0
    for field in request_class.model_fields.keys() & _FILE_FIELDS:
        values[field] = []
        for upload in form.getlist(field):
            if isinstance(upload, UploadFile) and upload.filename:
                with errors.collect_errors(field, upload.filename):
                    values[field].append(TextFile(name=upload.filename, text=decode_text(upload.file.read())))
                    text_length += len(values[field][-1].text)
                if text_length > max_text_length:
                    raise TooLargeError(f"the files decompress to more than {max_text_length // 2**20:,} MB")
    values = {field: value for field, value in values.items() if field in request_class.model_fields}
    try:
        return request_class.model_validate(values)
    except ValidationError as error:
        for detail in error.errors():
            errors.add_message(field := str(detail["loc"][0]), detail["msg"])
            values.pop(field, None)
    return request_class.model_validate(values)
