import io
import re

from biotite.structure import to_sequence
from biotite.structure.io.pdb import PDBFile

_MODEL = r"MODEL (\d)\nPARENT [^\n]+\n((?:ATOM  [^\n]{74}\n)+)TER\nEND\n"
_HEADER = r"PFRMAT TS\nTARGET \S+\nAUTHOR \S+\n(?:REMARK [^\n]+\n)*(?:METHOD [^\n]+\n)+"


def read_ts(text, sequence):
    """Validate a TS file against CASP's rules. Return its header's records, and its models as biotite reads them."""
    assert text.isascii()
    assert "\t" not in text
    assert re.fullmatch(f"{_HEADER}(?:{_MODEL}){{1,5}}", text)
    models = []
    for number, atoms in re.findall(_MODEL, text):
        models.append(
            model := PDBFile.read(io.StringIO(atoms)).get_structure(1, extra_fields=["b_factor", "occupancy"])
        )
        assert int(number) == len(models)
        assert str(to_sequence(model)[0][0]) == sequence
        assert model.res_id[model.atom_name == "CA"].tolist() == list(range(1, len(sequence) + 1))
        assert set(model.occupancy) == {1}
        assert 0 <= model.b_factor.min() < model.b_factor.max() <= 100
    header = {}
    for key, _, value in (line.partition(" ") for line in re.match(_HEADER, text)[0].splitlines()):
        header[key] = f"{header.get(key, '')} {value}".strip()
    return header, models
