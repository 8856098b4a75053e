"""Rendering a template, its style sheets and its scripts as one file."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldline.formats.confidence import BANDS, get_confidence_band


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _format_percentage(fraction: float) -> str:
    """Round to a percentage that is 0% only for 0, and 100% only for 1."""
    return f"{min(max(fraction, 0.01), 0.99) if 0 < fraction < 1 else fraction:.0%}"


def read_package_file(path: str) -> str:
    """Return the text of a file of this package, such as "assets/base.css"."""
    return files(__package__).joinpath(path).read_text("utf-8")


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(duration=_format_duration, percent=_format_percentage, band=get_confidence_band)
_TEMPLATES.globals.update(bands=BANDS, read_package_file=read_package_file)


def render_page(template: str, scripts: Sequence[str], **values: Any) -> bytes:
    """Return a page in UTF-8, whose content security policy allows only `scripts` and no network request."""
    sources = [read_package_file(path) for path in scripts]
    hashes = [base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in sources]
    return _TEMPLATES.get_template(template).render(values, scripts=sources, hashes=hashes).encode(errors="replace")
