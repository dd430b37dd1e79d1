"""PLINK filesets: one that PLINK wrote, the ways in which people save them, and damaged ones.

PLINK 1.9 wrote plink/tiny.{bed,bim,fam} from made-up genotypes, and tiny.raw by `--recode A`.
"""

import os
import pickle
import re
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import Genotypes
from tests.genotypes import draw_counts, imputed, write_fileset

FOLDER = Path(__file__).parent / "plink"


@pytest.fixture
def bed(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "plink") / "tiny.bed"


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def with_family(text, separator):
    lines = ([b"North Field", *line.split()[1:]] for line in text.splitlines())
    return b"\n".join(map(separator.join, lines))


def assert_is_what_plink_reads(G):
    header, *rows = (line.split() for line in (FOLDER / "tiny.raw").read_text().splitlines())
    counts = np.array([[-1 if word == "NA" else int(word) for word in row[6:]] for row in rows])
    assert_array_equal(G.to_numpy(), imputed(counts))
    assert G.sample_names == tuple(row[1] for row in rows)
    columns = zip(G.feature_names, G.alleles, strict=True)
    assert [f"{name}_{counted}" for name, (counted, _) in columns] == header[6:]


@pytest.mark.parametrize("path", [FOLDER / "tiny.bed", str(FOLDER / "tiny")])
def test_reads_what_plink_wrote(path):
    G = Genotypes.open(path)
    assert_is_what_plink_reads(G)
    assert G.feature_names[1:3] == G.sample_names[:2] == ("007", "NA")
    assert (G[::-2].sample_names, G[:, [3]].alleles) == (G.sample_names[::-2], G.alleles[3:4])


SAVED = {
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "spaces": lambda text: text.replace(b"\t", b"   "),
    "windows": lambda text: text.replace(b"\n", b"\r\n"),
    "old mac": lambda text: text.replace(b"\n", b"\r"),
    "mark": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n \t\n"),
    "indented": lambda text: b" " + text.replace(b"\n", b" \n "),
    "quoted": lambda text: re.sub(rb"\S+", rb'"\g<0>"', text),
    "no last line end": bytes.rstrip,
    "comment": lambda text: b"#FID IID\n" + text,
}


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(bed, way):
    for suffix in ".bim", ".fam":
        edit(bed.with_suffix(suffix), SAVED[way])
    assert_is_what_plink_reads(Genotypes.open(bed))


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".bed", lambda data: data[:-1], "tiny.bed has 14 bytes.* need 15: it is truncated"),
        (".bed", lambda data: b"", "tiny.bed is truncated"),
        (".bed", lambda data: data + b"\0", "tiny.bed has 16 bytes.*counts disagree"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "tiny.bed is sample-major"),
        (".bed", lambda data: b"chr1\t0\t100\n", "tiny.bed is not a PLINK .bed file"),
        (".bim", lambda text: text.split(b"\n", 1)[1], "5 markers of tiny.bim.*counts disagree"),
        (".fam", lambda text: 2 * text, "14 samples of tiny.fam.*counts disagree"),
        (".fam", lambda text: b"FID IID PAT MAT SEX Y\n" + text, "tiny.fam, line 1.*no header"),
        (".bim", lambda text: b"CHR SNP CM BP A1 A2\n" + text, "tiny.bim, line 1.*no header"),
        (".bim", lambda text: text.replace(b"\t", b","), "tiny.bim, line 1: expected 6 fields"),
        (".fam", lambda text: text.replace(b"s3", b"s 3"), "tiny.fam, line 3.* found 7"),
        (".fam", lambda text: text.decode().encode("utf-16"), "tiny.fam is not UTF-8"),
        (".fam", lambda text: with_family(text, b"\t"), "line 1: the field 'North Field'"),
        (".fam", lambda text: with_family(text, b" "), "tiny.fam has 7 fields.*holds a space"),
        (".bim", lambda text: b"1 a 0 1.000 A G\n" + text, "line 1: the position '1.000'"),
        (".bim", lambda text: b"1 a 0 nan A G\n" + text, "line 1: the position 'nan'"),
        (".bim", lambda text: b"1 a 0 100 A\n" * 6, "line 1: '100' is not an allele"),
        (".bim", lambda text: b"1 a 0 -1 A G\n" * 6, "every marker of .* a negative position"),
        (".bim", lambda text: b"1\t\t0\t9\tA\tG\n" * 6, "line 1: field 2 is empty"),
        (".bim", lambda text: text.replace(b"rs1", b"rs1\0"), "line 1: the name .* control"),
        (".bim", lambda text: b"\n", "tiny.bim is empty"),
    ],
)
def test_damage_is_named(bed, suffix, change, message):
    edit(bed.with_suffix(suffix), change)
    with pytest.raises(ValueError, match=message):
        Genotypes.open(bed)


def test_a_no_break_space_stays_in_its_name(bed):
    names = Genotypes.open(bed).sample_names
    edit(bed.with_suffix(".fam"), lambda text: re.sub(rb"(?m)^\S+ ", "\\g<0>é\xa0".encode(), text))
    assert Genotypes.open(bed).sample_names == tuple(f"é\xa0{name}" for name in names)


def test_centimorgans_may_be_left_out(bed):
    edit(bed.with_suffix(".bim"), lambda text: re.sub(rb"(?m)^(\S+\t\S+)\t\S+", rb"\1", text))
    assert_is_what_plink_reads(Genotypes.open(bed))


def test_markers_of_negative_position_are_left_out(tmp_path):
    counts = draw_counts(9, 6, np.random.default_rng(0))
    bed = write_fileset(tmp_path / "a", counts)
    edit(bed.with_suffix(".bim"), lambda text: text.replace(b"\t2\t", b"\t-2\t"))
    G = pickle.loads(pickle.dumps(Genotypes.open(bed, np.ones(9))))
    assert G.feature_names[1:3] == ("rs0", "rs2")
    assert_array_equal(G.to_numpy()[:, 1:], np.delete(imputed(counts), 1, axis=1))


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot write a mapped file")
@pytest.mark.parametrize("kept", [1, 300])
def test_a_file_that_is_written_again_is_refused(tmp_path, kept):
    rng = np.random.default_rng(0)
    counts, y = draw_counts(200, 300, rng), rng.normal(size=200)
    G = Genotypes.open(write_fileset(tmp_path / "a", counts))
    fit, message = fastreg.fit(G, y, 0.05), pickle.dumps(G)
    write_fileset(tmp_path / "a", counts[::-1, :kept])
    for call in (
        G.to_numpy,
        lambda: fit.predict(G),
        lambda: fastreg.cv_path(G, y),
        lambda: fastreg.Moments.from_data(G, y),
        lambda: pickle.loads(message),
    ):
        with pytest.raises(ValueError, match=r"a\.bed.* (has been written since|had the shape)"):
            call()


def test_wrong_paths_are_named(bed):
    with pytest.raises(ValueError, match=r"must name a \.bed file.*tiny\.bim"):
        Genotypes.open(bed.with_suffix(".bim"))
    bed.with_suffix(".fam").unlink()
    with pytest.raises(FileNotFoundError, match=r"tiny\.fam"):
        Genotypes.open(bed)


def test_a_lost_sample_shows_in_the_padding(bed):
    edit(bed.with_suffix(".fam"), lambda text: text.split(b"\n", 1)[1])
    with pytest.raises(ValueError, match=r"tiny\.fam, which may have lost lines"):
        Genotypes.open(bed)


@pytest.mark.parametrize("n", [5, 6, 7, 257])
@pytest.mark.filterwarnings("error")
def test_padding_does_not_count(tmp_path, n):
    rng = np.random.default_rng(n)
    counts, y = draw_counts(n, 300, rng), rng.normal(size=n)
    G = Genotypes.open(write_fileset(tmp_path / "study.v2", counts, padding=-1))
    found, expected = (
        fastreg.fit(X, y, 0.2, l1_ratio=0.5, tol=1e-14) for X in (G, imputed(counts))
    )
    assert_allclose(found.coef, expected.coef, atol=1e-6)


def test_only_the_markers_in_use_are_read(tmp_path):
    rng = np.random.default_rng(0)
    G = Genotypes.open(write_fileset(tmp_path / "a", draw_counts(50, 400, rng)))
    window = G[5:, 100:200]
    assert (G._whole.means < 0).all()
    fastreg.cv_path(window, rng.normal(size=45), alphas=5, eps=0.3).best.predict(window)
    assert set(np.flatnonzero(G._whole.means >= 0)) <= set(range(100, 200))


def test_pickles_hold_the_path(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    counts = draw_counts(40, 2000, rng)
    write_fileset(tmp_path / "a", counts)
    monkeypatch.chdir(tmp_path)
    G = Genotypes.open("a.bed", rng.normal(size=40))
    monkeypatch.chdir(FOLDER)
    for part in G, G[[3, 1], :1500]:
        message = pickle.dumps(part)
        assert len(message) < 1500
        copy = pickle.loads(message)
        assert_array_equal(copy.to_numpy(), part.to_numpy())
        assert (copy.feature_names, copy.alleles) == (part.feature_names, part.alleles)
    assert (G.feature_names[:2], G.alleles[:2]) == (("covariate_0", "rs0"), (("", ""), ("A", "G")))
    del G, part, copy  # Windows cannot replace a mapped file
    write_fileset(tmp_path / "a", counts[:, 1:])
    with pytest.raises(ValueError, match=r"a\.bed had the shape \(40, 2000\)"):
        pickle.loads(message)


def damaged(data, rng):
    at, noise = rng.integers(len(data) + 1), rng.bytes(rng.integers(1, 9))
    return [
        data[:at],
        data[:at] + noise + data[at:],
        (data[:at] + noise + data[at + len(noise) :])[: len(data)],
        data[:3] + rng.bytes(len(data) - 3),
        data[: data.rfind(b"\n", 0, -1) + 1],
    ][rng.integers(5)]


@given(st.integers(0, 2**32))
def test_damaged_filesets_never_crash(seed):
    """FASTREG_FUZZ multiplies the number of cases."""
    rng = np.random.default_rng(seed)
    for _ in range(int(os.environ.get("FASTREG_FUZZ", 2))):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            counts = draw_counts(rng.choice([1, 6, 19, 255, 256, 257]), rng.choice([5, 64]), rng)
            bed = write_fileset(Path(folder, "fuzz"), counts)
            file = bed.with_suffix(rng.choice([".bed", ".bed", ".bim", ".fam"]))
            file.write_bytes(damaged(file.read_bytes(), rng))
            check_opens_or_refuses(bed, rng)


def check_opens_or_refuses(bed, rng):
    try:
        G = Genotypes.open(bed)
    except ValueError as error:
        assert "fuzz." in str(error)
        return
    X, y = G.to_numpy(), rng.normal(size=len(G))
    assert ((X >= 0) & (X <= 2)).all()
    fit = fastreg.fit(G, y, 0.1, l1_ratio=0.5, tol=1e-12)
    assert fastreg.duality_gap(X, y, fit.coef, 0.1, l1_ratio=0.5) < 1e-5
