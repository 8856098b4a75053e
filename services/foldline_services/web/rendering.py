"""The site's templates and static files. The gateway renders its form with them too."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldline.formats.confidence import BANDS, get_confidence_band

EXAMPLE_FASTA = ">ubiquitin\nMQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG\n"


def _read_static_file(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


# The site extends the report's style sheet, so that both look alike.
STYLE_SHEET = "\n".join(
    [
        files("foldline.report").joinpath("assets/base.css").read_text("utf-8"),
        *(f".{band.letter} {{ --band: {band.colour}; }}" for band in BANDS),
        _read_static_file("site.css"),
    ]
)
FORM_SCRIPT = _read_static_file("form.js")
SITE_SCRIPT = "\n".join([FORM_SCRIPT, _read_static_file("submit.js"), _read_static_file("jobs.js")])


def _format_duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters.update(duration=_format_duration, band=get_confidence_band)
_ENVIRONMENT.globals.update(bands=BANDS, example_fasta=EXAMPLE_FASTA)


def render_template(template_name: str, /, **context: Any) -> bytes:
    """Return the page in UTF-8. Values in `context` are HTML-escaped."""
    return _ENVIRONMENT.get_template(template_name).render(context).encode(errors="replace")
