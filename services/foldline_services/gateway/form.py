"""From a form's fields to a validated request."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foldline.errors import InputError
from foldline.formats.casp import sanitize_word
from foldline.formats.fasta import parse_targets
from foldline.formats.fasta_syntax import iter_records
from foldline_services.gateway.settings import EMAIL_PATTERN, GatewaySettings
from foldline_services.web.form_errors import FormError

type FormFields = Sequence[tuple[str, str]]

_MAX_TITLE_LENGTH = 60
_COMPLEX_MESSAGE = "Foldline predicts single protein chains, and declines complexes"
_MONOMER_PATTERN = re.compile(r"[a-z]?1?|unknown|n/?a", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class GatewayRequest:
    """A target, and the e-mail address that its models go to."""

    title: str  # one line of ASCII words
    sequence: str
    address: str
    preset: str
    notes: str = ""  # how the sequence was interpreted, one sentence per line

    @property
    def name(self) -> str:
        """The target's name: the title's first word."""
        return self.title.split()[0]


def _sanitize_title(title: str) -> str:
    """Remove everything that a mail header or a CASP file could interpret as syntax."""
    first_line = (title.strip().splitlines() or [""])[0]
    return " ".join(map(sanitize_word, first_line.split()))[:_MAX_TITLE_LENGTH].strip()


def get_field_values(fields: FormFields, names: Iterable[str]) -> list[str]:
    """Return the stripped, non-empty values of the fields called any of `names`, ignoring case."""
    values = (value for name in names for field, value in fields if field.casefold() == name.casefold())
    return [value.strip() for value in values if value.strip()]


def _parse_address(addresses: set[str], settings: GatewaySettings) -> str:
    if len(addresses) != 1 or not (match := EMAIL_PATTERN.fullmatch(addresses.pop())):
        raise InputError("give one plain e-mail address, such as name@example.org")
    if (domain := match["domain"].lower()) not in settings.mail_domains:
        raise InputError(f"this server sends no mail to {domain}")
    return match[0][: match.start("domain")] + domain


def parse_gateway_form(fields: FormFields, settings: GatewaySettings) -> GatewayRequest:
    """Return the request in `fields`, or raise a FormError that has the messages of every invalid field."""
    errors = FormError()
    title = _sanitize_title(next(iter(get_field_values(fields, settings.title_fields)), ""))
    with errors.collect_errors(settings.email_fields[0]):
        address = _parse_address(set(get_field_values(fields, settings.email_fields)), settings)
    with errors.collect_errors(settings.sequence_fields[0]):
        if not (texts := get_field_values(fields, settings.sequence_fields)):
            raise InputError("give a protein sequence, bare or as FASTA")
        if (record_count := sum(1 for text in texts for _ in iter_records(text))) > 1:
            raise InputError(f"{_COMPLEX_MESSAGE}: this request has {record_count} sequences.")
        if not all(map(_MONOMER_PATTERN.fullmatch, get_field_values(fields, settings.stoichiometry_fields))):
            raise InputError(f"{_COMPLEX_MESSAGE}: this request's stoichiometry is not A1.")
        (target,) = parse_targets("\n".join(texts), title or "target")
    errors.raise_if_invalid()
    return GatewayRequest(
        title=title or _sanitize_title(target.name),
        sequence=target.sequence,
        address=address,
        preset=settings.preset,
        notes="\n".join([*target.notes, *target.describe_replacements()]),
    )
