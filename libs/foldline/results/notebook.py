"""A result's 3D view in a notebook."""

import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from foldline.formats.confidence import BANDS

_PAGE = """<!doctype html><body style="margin:0"><div id="viewer" style="position:relative;height:100vh"></div>
<script>{library}</script><script>
const {{pdb, bands}} = {data}, viewer = $3Dmol.createViewer("viewer");
viewer.addModel(pdb, "pdb");
viewer.setStyle({{}}, {{cartoon: {{colorfunc: (atom) => bands.find(([low]) => atom.b >= low)[1]}}}});
viewer.zoomTo();
viewer.render();
</script></body>"""


def render_notebook_view(caption: str, pdb: bytes, warnings: Sequence[str]) -> str:
    """Return HTML that shows a model coloured by pLDDT, in a sandboxed frame that makes no network request."""
    data = json.dumps({"pdb": pdb.decode(), "bands": [(band.low, band.colour) for band in BANDS]})
    library = files("foldline.report").joinpath("vendor/3Dmol-min.js").read_text("utf-8")
    page = _PAGE.format(library=library, data=data.replace("<", "\\u003c"))
    legend = " ".join(f'<span style="color:{band.colour}">■</span> {band.name}' for band in BANDS)
    return (
        f'<div><p>{escape(caption)}</p><iframe sandbox="allow-scripts" style="width:100%;height:420px;border:0" '
        f'srcdoc="{escape(page)}"></iframe><p>pLDDT: {legend}</p>'
        f"{''.join(f'<p>Warning: {escape(warning)}</p>' for warning in warnings)}</div>"
    )
