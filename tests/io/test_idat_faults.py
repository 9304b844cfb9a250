"""Folders as users bring them, and files as disks and downloads leave them."""

import gzip
import struct
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix.io import _idat_format
from pybrainmix.io._idat_format import Idat, read_header, read_vectors, write_idat


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(4, 400)


@pytest.fixture
def folder(study, tmp_path):
    study.write_idat(tmp_path / "idat")
    return tmp_path / "idat"


def read(folder, **options):
    return pbm.io.read_idat(folder, manifest=folder / "manifest.csv", **options)


def greens(folder):
    return sorted(folder.glob("*_Grn.idat"))


def red(green):
    return green.with_name(green.name.replace("Grn", "Red"))


def write(path, addresses, means=None):
    means = np.ones(len(addresses), int) if means is None else means
    write_idat(path, Idat(addresses, means, np.full(len(means), 9)), slide="1", position="R01C01")


def test_finds_files_wherever_and_however_named(folder, tmp_path):
    expected = read(folder)
    first, second, third, _ = greens(folder)
    (tmp_path / "elsewhere").mkdir()
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    (folder / "loop").symlink_to(folder)
    for colour in (lambda path: path, red):
        path = colour(first)
        (folder / f"GSM1_{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
        colour(second).rename(folder / "link" / colour(second).name)
        colour(third).rename(folder / colour(third).name.lower())
    (folder / "notes.csv").write_bytes("température,slide\n4,1\n".encode("latin-1"))
    (folder / "._SampleSheet.csv").write_bytes(b"\0\5")
    found = read(folder)
    np.testing.assert_array_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.obs, expected.obs)
    assert f"GSM1_{first.name[:-9]}" in found.obs_names


def test_sheets_join_by_name(folder):
    expected = read(folder)
    sheet = pbm.io.read_sample_sheet(folder / "SampleSheet.csv")[::-1]
    (folder / "SampleSheet.csv").unlink()
    sheet.to_excel(folder / "plate 1.xlsx", index=False)
    for found in (read(folder), read(folder, sample_sheet=sheet)):
        np.testing.assert_array_equal(found.X, expected.X[::-1])
        pd.testing.assert_frame_equal(found.obs, expected.obs[::-1])
    with pytest.warns(UserWarning, match=f"no row for them: {sheet.index[0]}"):
        assert read(folder, sample_sheet=sheet[1:]).n_obs == 3


def test_a_sheet_is_never_passed_over_in_silence(folder):
    text = (folder / "SampleSheet.csv").read_text()
    (folder / "other.txt").write_text(text, "utf-16")
    with pytest.raises(ValueError, match=r"several sample sheets.*SampleSheet\.csv.*other\.txt"):
        read(folder)
    (folder / "other.txt").unlink()
    (folder / "SampleSheet.csv").write_text("name,age\na,1\n")
    with pytest.raises(ValueError, match="needs the columns Sentrix_ID"):
        read(folder)


def test_every_fault_is_named_at_once(folder):
    absent, lone, twice, empty = greens(folder)
    for path in (absent, red(absent), red(lone)):
        path.unlink()
    (folder / "rescan").mkdir()
    (folder / "rescan" / twice.name).write_bytes(twice.read_bytes())
    empty.write_bytes(b"")
    with pytest.raises(ValueError, match=f"{empty.name} is empty") as error:
        read(folder)
    assert f"{red(lone).name} is missing from {folder}" in str(error.value)
    assert f"{twice.name} stands more than once" in str(error.value)
    assert f"{folder} for these rows of the sample sheet: {absent.name[:-9]}" in str(error.value)


@pytest.mark.parametrize("same_count", [False, True])
def test_scans_align_by_address(folder, same_count):
    expected = read(folder)
    path = greens(folder)[2]
    addresses, means, _ = read_vectors(read_header(path))
    lost = addresses == expected.var["address_a"].iloc[-1]
    addresses[lost] = 5
    kept = np.flatnonzero(~lost | same_count)[::-1]
    write(path, addresses[kept], means[kept])
    with pytest.warns(UserWarning, match=f"{path.name} from the rest.*1 probes are lost"):
        found = read(folder)
    np.testing.assert_array_equal(found.X, expected.X[:, :-1])


def test_a_fuzzed_scan_is_refused_by_name_or_leaves_the_others_alone(folder):
    expected, path = read(folder).to_df(), greens(folder)[1]
    content, rng = path.read_bytes(), np.random.default_rng(0)
    others, outcomes = expected.index.drop(path.name[:-9]), set()
    for reach in [200, len(content)] * 15:
        damaged, at = bytearray(content), rng.integers(reach)
        damaged[at : at + 4] = rng.bytes(4)
        path.write_bytes(damaged)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The scans differ")
            try:
                found = read(folder).to_df().loc[others]
            except ValueError as error:
                outcomes.add("refused" if path.name in str(error) else str(error))
                continue
        outcomes.add("read")
        pd.testing.assert_frame_equal(found, expected.loc[others, found.columns], rtol=0, atol=0)
    assert outcomes == {"read", "refused"}


def test_two_arrays_are_listed_apart(tmp_path):
    for name, count in (("1_R01C01", 622_399), ("2_R01C01", 1_051_815)):
        for colour in ("Grn", "Red"):
            write(tmp_path / f"{name}_{colour}.idat", np.arange(count))
    with pytest.raises(ValueError, match=r"450K: 1_R01C01_Grn.*EPIC: 2_R01C01_Grn.*pp\.merge"):
        pbm.io.read_idat(tmp_path)


@pytest.mark.parametrize("manifest", [None, "27K"])
def test_real_files_of_other_assays(data, tmp_path, manifest):
    chip = "4019585376_B_Red.idat.gz"
    with pytest.raises(ValueError, match=r"4343238080_A_Grn\.idat is an encrypted") as error:
        pbm.io.read_idat(data / "not_methylation", manifest=manifest)
    assert "genotyping chip" in str(error.value)
    (tmp_path / chip).symlink_to(data / "not_methylation" / chip)
    with pytest.raises(ValueError, match=f"{chip}.*genotyping chip|genotyping chip.*{chip}"):
        pbm.io.read_idat(tmp_path, manifest=manifest)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The bytes of a valid file. Its count of addresses stands just after the field table."""
    path = tmp_path_factory.mktemp("fuzz") / "a_Grn.idat"
    write(path, np.arange(20))
    return path, path.read_bytes(), 16 + 10 * 11


@pytest.mark.parametrize(
    ("count", "cause"),
    [(2**31 - 1, "outside 1 to 10,000,000"), (9_000_000, "header claims"), (21, "do not fit")],
)
def test_false_counts_are_refused_before_allocating(small, count, cause):
    path, content, at = small
    path.write_bytes(content[:at] + struct.pack("<i", count) + content[at + 4 :])
    tracemalloc.start()
    with pytest.raises(ValueError, match=cause):
        read_header(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_size_limit_holds_packed_or_not(small, tmp_path, monkeypatch):
    monkeypatch.setattr(_idat_format, "MAX_BYTES", 2**20)
    _, content, _ = small
    large = content + bytes(2**20)
    # The last member of the third states a credible size.
    forms = [large, gzip.compress(large), gzip.compress(large) + gzip.compress(content)]
    for name, form in zip(["a.idat", "b.idat.gz", "c.idat.gz"], forms, strict=True):
        (tmp_path / name).write_bytes(form)
        with pytest.raises(ValueError, match=f"{name} holds over 1 MiB"):
            read_vectors(read_header(tmp_path / name))


def test_gzip_in_several_members_is_read(small, tmp_path):
    (tmp_path / "a.idat.gz").write_bytes(gzip.compress(small[1]) + gzip.compress(b""))
    assert list(read_vectors(read_header(tmp_path / "a.idat.gz")).addresses) == list(range(20))


@settings(max_examples=400)
@given(
    edits=st.lists(st.tuples(st.integers(0, 180), st.binary(min_size=1, max_size=8)), max_size=3),
    keep=st.none() | st.integers(0, 400),
    packed=st.sampled_from(["never", "before", "after"]),
)
def test_fuzzed_files_give_only_our_errors(small, edits, keep, packed):
    path, content, _ = small
    path = path if packed == "never" else path.with_suffix(".idat.gz")
    damaged = bytearray(gzip.compress(content, mtime=0) if packed == "before" else content)
    for at, patch in edits:
        damaged[at : at + len(patch)] = patch
    path.write_bytes(gzip.compress(damaged[:keep]) if packed == "after" else damaged[:keep])
    try:
        header = read_header(path)
        lengths, message = set(map(len, read_vectors(header))), None
    except ValueError as error:
        message = str(error)
    assert message.startswith(f"{path} ") if message else lengths == {header.n_addresses}
