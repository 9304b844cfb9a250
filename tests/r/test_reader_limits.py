"""R files that are crafted, damaged or unusual. They are built here, so no R is needed."""

import bz2
import contextlib
import gzip
import random
import struct
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pyarrow as pa
import pytest

import pybrainmix as pbm
from pybrainmix._robjects.files import read_objects, read_values

ROUNDS = 200
HEADER = b"X\n" + struct.pack(">3i", 2, 0, 0)
UTF8, HAS_ATTRIBUTES, HAS_TAG = 1 << 15, 1 << 9, 1 << 10


def words(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


NULL = words(254)


def string(raw):
    return words(9 | UTF8, len(raw)) + raw


def symbol(name):
    return words(1) + string(name.encode())


def attributes(attrs):
    cells = (words(2 | HAS_TAG) + symbol(name) + value for name, value in attrs.items())
    return b"".join(cells) + NULL


def vector(kind, length, content, attrs):
    if not attrs:
        return words(kind, length) + content
    return words(kind | HAS_ATTRIBUTES, length) + content + attributes(attrs)


def text(*items):
    raw = (item if isinstance(item, bytes) else item.encode() for item in items)
    return vector(16, len(items), b"".join(map(string, raw)), None)


def integers(*numbers):
    return vector(13, len(numbers), words(*numbers), None)


def doubles(numbers, attrs=None):
    return vector(14, np.size(numbers), np.asarray(numbers, ">f8").tobytes(), attrs)


def items(*values, attrs=None):
    return vector(19, len(values), b"".join(values), attrs)


def altrep(name, package, kind, state):
    about = b"".join(words(2) + x for x in (symbol(name), symbol(package), integers(kind))) + NULL
    return words(238) + about + state + NULL


def frame(rows, **columns):
    attrs = {"names": text(*columns), "class": text("data.frame"), "row.names": rows}
    return items(*columns.values(), attrs=attrs)


def matrix(values):
    samples, probes = values.shape
    names = text(*(f"cg{i:08d}" for i in range(probes))), text(*(f"s{i}" for i in range(samples)))
    return doubles(values, {"dim": integers(probes, samples), "dimnames": items(*names)})


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "x.rds").write_bytes(HEADER + content)
        return tmp_path / "x.rds"

    return save


def beside_betas(other):
    betas = matrix(np.array([[0.25], [0.5]]))
    return items(betas, other, attrs={"names": text("betas", "other")})


def test_an_unknown_form_of_vector_is_refused_where_it_is_used(save):
    foreign = altrep("vroom_dbl", "vroom", 14, NULL)
    assert pbm.io.read_rds(save(beside_betas(foreign))).shape == (2, 1)
    with pytest.raises(ValueError, match="'vroom_dbl', which only the R package vroom can read"):
        pbm.io.read_rds(save(beside_betas(frame(text("s0", "s1"), age=foreign))))


def test_badly_encoded_strings_stay_apart_and_spoil_nothing_else(save):
    table = frame(text("s0", "s1"), bank=text(b"M\xfcller", b"M\xf6ller"), town=text("Köln", "-"))
    obs = pbm.io.read_rds(save(beside_betas(table))).obs
    assert obs.to_dict("list") == {"bank": [r"M\xfcller", r"M\xf6ller"], "town": ["Köln", "-"]}


def test_zstd(tmp_path):
    values = np.random.default_rng(0).random((3, 20_000))
    packed = pa.compress(HEADER + matrix(values), "zstd", asbytes=True)
    (path := tmp_path / "x.rds").write_bytes(packed)
    np.testing.assert_array_equal(pbm.io.read_rds(path).X, values.astype(np.float32))
    path.write_bytes(packed[:-10])
    with pytest.raises(ValueError, match=r"x\.rds (is cut short|cannot be read)"):
        pbm.io.read_rds(path)


def test_a_large_matrix_takes_less_memory_than_in_r(save):
    values = np.random.default_rng(0).random((500, 5000))
    values[3, 7] = np.nan
    path = save(matrix(values))
    read = pbm.io.read_rds
    tracemalloc.start()
    adata = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(adata.X, values.astype(np.float32))
    assert peak < 0.8 * values.nbytes


def test_long_vectors_of_whole_numbers_stay_exact(save):

    positions = np.arange(2_100_000) * 101.0
    np.testing.assert_array_equal(read_values(save(doubles(positions)))["x"].data, positions)


CAPPED = """
import resource, sys, pybrainmix as pbm, psutil
read = pbm.io.read_rds
cap = psutil.Process().memory_info().vms + 700_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        read(path)
    except ValueError as error:
        print(str(error).replace("\\n", " "))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
def test_small_files_that_claim_much_are_refused_under_a_cap(tmp_path):
    huge, rows = 2**31 - 1, text("s0", "s1")
    zeros, nulls = (bz2.compress(unit * 1_000_000) for unit in (bytes(8), NULL))
    runs = {"class": text("Rle"), "values": integers(1), "lengths": integers(huge)}
    sequence = altrep("compact_intseq", "base", 13, doubles([huge, 1, 1]))
    crafted = {
        "zeros": bz2.compress(HEADER + words(14, 250_000_000)) + zeros * 250,
        "nulls": bz2.compress(HEADER + words(19, 20_000_000)) + nulls * 20,
        "strings": HEADER + words(16, huge),
        "string": HEADER + words(16, 1, 9, huge),
        "deep": HEADER + words(19, 1) * 100_000,
        "sequence": HEADER + beside_betas(frame(rows, age=sequence)),
        "runs": HEADER
        + beside_betas(frame(rows, age=words(25 | HAS_ATTRIBUTES) + attributes(runs))),
        "rows": HEADER + frame(integers(-huge - 1, -huge), age=words(25)),
        "empty": HEADER + frame(rows, age=doubles([], {"dim": integers(0, huge)})),
    }
    for name, content in crafted.items():
        (tmp_path / f"{name}.rds").write_bytes(content)
    paths = [tmp_path / f"{name}.rds" for name in crafted]
    said = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True).splitlines()
    assert len(said) == len(crafted)
    for name, line in zip(crafted, said, strict=True):
        assert f"{name}.rds" in line
        assert "the limit" in line


def test_a_long_sequence_that_nothing_uses_costs_nothing(save):
    sequence = altrep("compact_intseq", "base", 13, doubles([2**31 - 1, 1, 1]))
    assert pbm.io.read_rds(save(beside_betas(sequence))).shape == (2, 1)


def mutated(content, rng):
    """Overwrite, drop or repeat a few bytes, most often where flags and lengths lie."""
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at, word = rng.randrange(len(content)), rng.choice([-1, 0, 1, 2, 16, 238, 255, 2**31 - 1])
        edits = [bytes([rng.randrange(256)]) + content[at + 1 : at + 4], words(word), b""]
        content[at : at + 4] = rng.choices([*edits, content[at : at + 8]], [12, 4, 1, 1])[0]
    return content


@pytest.mark.parametrize("name", ["experiment.rds", "workspace.RData", "ascii.rds"])
def test_damage_gives_a_value_error_and_nothing_else(golden, tmp_path, name):
    sound = gzip.decompress((golden / "rfiles" / name).read_bytes())
    (path := tmp_path / name).write_bytes(sound)
    assert pbm.io.read_rds(path).shape == (2, 3)
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(sound, rng))
        with warnings.catch_warnings(action="ignore"):
            with contextlib.suppress(ValueError):
                read_objects(path)
            try:
                pbm.io.read_rds(path)
            except ValueError as error:
                refused += name in str(error)
    assert 0 < refused < ROUNDS
