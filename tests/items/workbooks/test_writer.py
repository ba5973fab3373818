"""What ``write_coding_sheets`` writes, and what it rejects before writing any file."""

import sys
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._items.workbooks import layout
from tests.items.fixtures import simulate_study
from tests.items.workbooks.fixtures import INSTRUMENT, SAMPLE, openpyxl, read_rows
from tests.utils.assertions import assert_contract_error, assert_raises


def write_workbooks(sample, directory, **options):
    defaults = {"instrument": INSTRUMENT, "coders": ["ann", "Bob Ü"], "columns": "text"}
    return ff.write_coding_sheets(sample, directory, **defaults | options)


def test_write_coding_sheets_cells_are_text(make_frame, tmp_path):
    paths = write_workbooks(make_frame(SAMPLE), tmp_path / "new" / "wave")

    assert [path.name for path in paths] == ["ann.xlsx", "Bob Ü.xlsx"]
    header, *rows = read_rows(paths[0])
    assert header == ["id", "item", "text", "label"]
    texts = ["=1+1", "#N/A", "-2\n @b", "a_x005F_x0041_b", "TRUE"]
    actual = {row[0]: (row[1], row[2].replace("\r", ""), row[3]) for row in rows}
    assert actual == {key: ("q", text, None) for key, text in zip(SAMPLE["id"], texts, strict=True)}
    assert read_rows(paths[1]) == [header, *rows]
    cells = [cell for row in openpyxl.load_workbook(paths[0]).active for cell in row]
    assert {cell.number_format for cell in cells} == {"@"}
    assert {cell.data_type for cell in cells if cell.value is not None} == {"s"}


def test_write_coding_sheets_drop_down_list(tmp_path):
    labels = ["a, b", '"c"', "=d", "e" * 300]

    path, _ = write_workbooks(SAMPLE, tmp_path, instrument=ff.Instrument(labels))

    workbook = openpyxl.load_workbook(path)
    (validation,) = workbook.active.data_validations.dataValidation
    assert (validation.type, str(validation.sqref)) == ("list", "D2:D6")
    title, cell_range = validation.formula1.split("!")
    (cells,) = workbook[title][cell_range]
    assert [(cell.value, cell.data_type) for cell in cells] == [(label, "s") for label in labels]


def test_write_coding_sheets_archive_is_independent_of_design(tmp_path):
    """No part of the file, hidden or not, depends on the strata or on the sample's row order."""
    contents = []
    for name, sample in (("a", SAMPLE), ("b", SAMPLE.drop("stratum", "sample_prob").reverse())):
        with ZipFile(write_workbooks(sample, tmp_path / name)[0]) as archive:
            contents.append({name: archive.read(name) for name in archive.namelist()})

    for content in contents:
        assert b"model said" not in content.pop("docProps/core.xml")  # It has the time of writing.
    assert contents[0] == contents[1]


def test_write_coding_sheets_order_is_unrelated_to_strata(tmp_path):
    documents = pl.DataFrame({"id": range(200)})
    sample = documents.join(pl.DataFrame({"item": ["b", "a"]}), how="cross")

    (path,) = write_workbooks(sample, tmp_path, coders="ann", columns=())

    _, *rows = read_rows(path)
    assert [row[1] for row in rows] == ["b", "a"] * 200
    ids = np.array([int(row[0]) for row in rows]).reshape(200, 2)
    assert (ids[:, 0] == ids[:, 1]).all()
    for strata in (ids[:, 0] < 100, ids[:, 0] % 2 == 0):
        assert 0.35 < strata[:100].mean() < 0.65
        assert 0.35 < (strata[1:] == strata[:-1]).mean() < 0.65


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("a\x0bb", r"'\x0b'"),
        ("a\uffff", r"'\uffff'"),
        ("a" * 32_768, "32,768"),
        ("\U0001f600" * 16_384, "32,768"),
    ],
    ids=["control", "noncharacter", "long", "long_in_utf16"],
)
def test_write_coding_sheets_invalid_text(tmp_path, text, fragment):
    sample = SAMPLE.with_columns(pl.col("text").replace("TRUE", text))

    with assert_contract_error("cell_text", "'text'", "'=A1'", fragment):
        write_workbooks(sample, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_write_coding_sheets_longest_text(tmp_path):
    path, _ = write_workbooks(SAMPLE.with_columns(text=pl.lit("a" * 32_767)), tmp_path)

    assert read_rows(path)[1][2] == "a" * 32_767


@pytest.mark.parametrize(
    "coder",
    [
        "",
        " a",
        "a.",
        "../a",
        "a\\b",
        "a:b",
        "a?",
        "NUL",
        "com1.x",
        "~$a",
        ".a",
        "a\n",
        "ANN",
        1,
        None,
    ],
)
def test_write_coding_sheets_invalid_coder(tmp_path, coder):
    with assert_raises(ValueError, "`coders`", repr(coder)):
        write_workbooks(SAMPLE, tmp_path, coders=["ann", coder])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"coders": []}, ["`coders`"]),
        ({"coders": "é" * 101}, ["`coders`"]),
        ({"columns": ["text", "sample_prob"]}, ["`columns`", "'sample_prob'"]),
        ({"columns": "label"}, ["`columns`", "'label'"]),
        ({"columns": "body"}, ["'body'"]),
        ({"id": "doc"}, ["'doc'"]),
        ({"instrument": {"r": INSTRUMENT}}, ["`instrument`", "'q'"]),
        ({"instrument": ff.Instrument(["a\x01", "b"])}, [r"'a\x01'"]),
    ],
)
def test_write_coding_sheets_invalid_parameter(tmp_path, options, fragments):
    with assert_raises(ValueError, *fragments):
        write_workbooks(SAMPLE, tmp_path, **options)


@pytest.mark.parametrize(
    ("sample", "check", "fragment"),
    [
        (SAMPLE.clear(), "workbook_size", "100,000"),
        (pl.DataFrame({"id": range(100_001), "item": "q"}), "workbook_size", "100,001"),
        (SAMPLE.with_columns(pl.col("id").replace("7", None)), "not_nullable", "'id'"),
        (SAMPLE.with_columns(pl.col("id").replace("7", "007 ")), "unique_key", "'007 '"),
        (SAMPLE.with_columns(label=pl.lit("Some")), "not_empty", "'label'"),
    ],
)
def test_write_coding_sheets_invalid_sample(tmp_path, sample, check, fragment):
    with assert_contract_error(check, fragment):
        write_workbooks(sample, tmp_path)


def test_write_coding_sheets_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "MAX_UNCOMPRESSED_BYTES", 2_000)

    with assert_contract_error("workbook_size", "1,000"):
        write_workbooks(SAMPLE, tmp_path)
    assert not list(tmp_path.iterdir())


def test_write_coding_sheets_never_overwrites(tmp_path):
    (tmp_path / "bob.xlsx").write_text("labels")

    with assert_raises(FileExistsError, "bob.xlsx"):
        write_workbooks(SAMPLE, tmp_path, coders=["ann", "bob"])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"bob.xlsx": "labels"}


def test_coding_sheets_missing_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)

    with assert_raises(ImportError, "openpyxl", "'excel'"):
        write_workbooks(SAMPLE, tmp_path)
    with assert_raises(ImportError, "openpyxl", "'excel'"):
        ff.read_coding_sheets(tmp_path, SAMPLE)


def draw_sample(**options):
    """Draw from 600 documents, whose columns include two strata and a cluster."""
    documents = pl.DataFrame({"id": range(600)}).with_columns(
        source=pl.col("id") // 150 % 3,
        is_long=pl.col("id") % 7 == 0,
        thread=pl.col("id") // 5,
        text=pl.format("text {}", "id"),
    )
    results, _ = simulate_study(["no", "yes"], 600)
    documents = documents.with_columns(answer=pl.col("is_long").cast(pl.String))
    return ff.coding_sample(results.join(documents, "id"), docs=documents, n=10, **options)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"by": "source"}, "source"),
        ({"by": "is_long"}, "answer"),
        ({"by": ["source", "is_long"]}, "source"),
        ({"by": ["source", "is_long"]}, "is_long"),
        ({"by": "source", "cluster": "thread"}, "source"),
    ],
)
def test_write_coding_sheets_stratum_in_columns(tmp_path, options, name):
    sample = draw_sample(**options)

    with assert_raises(ValueError, "`columns`", repr(name), "'sample_prob'"):
        write_workbooks(sample, tmp_path, columns=["text", name])

    path, _ = write_workbooks(sample.drop("sample_prob"), tmp_path, columns=["text", name])
    assert name in read_rows(path)[0]


@pytest.mark.parametrize(
    "options", [{}, {"by": "source"}, {"cluster": "thread"}, {"by": "source", "cluster": "thread"}]
)
@pytest.mark.parametrize("first_names", [[], ["text"]])
def test_write_coding_sheets_other_columns_are_not_strata(tmp_path, options, first_names):
    sample = draw_sample(**options).select(*first_names, pl.exclude(first_names))
    columns = ["text", "thread", "is_long"]

    path, _ = write_workbooks(sample, tmp_path, columns=columns)

    assert read_rows(path)[0][2:-1] == columns
