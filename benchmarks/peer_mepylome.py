"""The mepylome side of speed.py. It may run in another environment than pybrainmix's."""

from importlib.util import find_spec
from pathlib import Path

from benchmarks.measure import median_seconds


def seconds(prep: str, path: str) -> float:
    """Time the way from IDAT files to betas for "raw", and noob alone for "noob"."""
    if not find_spec("mepylome"):
        return float("nan")
    from mepylome import Manifest, MethylData, RawData

    # Given a manifest by path, mepylome downloads none. It wants sequences, but does not use them.
    folder = Path(path)
    assay, controls = (folder / "idats/manifest.csv").read_text().split("[Controls]\n")
    heading, rows = assay.split("[Assay]\n")
    header, *rows = rows.splitlines()
    lines = [f"{header},AlleleA_ProbeSeq,AlleleB_ProbeSeq", *(f"{row},ACG,ACG" for row in rows)]
    text = "\n".join([f"{heading}[Assay]", *lines, "[Controls]", controls])
    (folder / "mepylome.csv").write_text(text)
    manifest = Manifest(raw_path=folder / "mepylome.csv", proc_path=folder / "processed.csv.gz")

    if prep == "raw":
        return median_seconds(
            lambda: MethylData(RawData(folder / "idats", manifest=manifest), prep=prep).betas, 5
        )
    raw = RawData(folder / "idats", manifest=manifest)
    return median_seconds(lambda: MethylData(raw, prep=prep).betas, 1)
