"""``read_coding_sheets`` on workbooks as coders and spreadsheets leave them."""

import shutil
from datetime import datetime
from zipfile import ZipFile

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._items.workbooks import layout
from tests.items.fixtures import simulate_study
from tests.items.workbooks.fixtures import (
    ID_COLUMN,
    INSTRUMENT,
    ITEM_COLUMN,
    LABEL_COLUMN,
    LABELS,
    SAMPLE,
    TEXT_COLUMN,
    fill_labels,
    find_row,
    read_rows,
    update_workbook,
    write_filled_workbook,
)
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
)

EXPECTED_TRUTH = SAMPLE.with_columns(label=pl.Series(LABELS), coder=pl.lit("ann"))


@pytest.fixture
def path(tmp_path):
    return write_filled_workbook(tmp_path)


def set_cell(path, document_id, column, value):
    """Set a cell in the row of ``document_id``, and return the number of that row."""
    with update_workbook(path) as sheet:
        row = find_row(sheet, document_id)
        sheet.cell(row, column).value = value
    return row


def replace_xml(path, old, new):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["xl/worksheets/sheet1.xml"]
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))


def test_read_coding_sheets_round_trip(make_frame, path):
    actual = ff.read_coding_sheets(path, make_frame(SAMPLE))

    assert_frames_equal(pl.DataFrame(actual).sort("id"), EXPECTED_TRUTH.sort("id"))


@pytest.mark.parametrize(
    "ids",
    [
        pl.Series([2**63 - 1, 2**63 - 2]),
        pl.Series([2**64 - 1, 0], dtype=pl.UInt64),
        pl.Series([1.0, 2.0]),
        pl.Series(["b", "a"], dtype=pl.Categorical),
        pl.Series(["a_x0041_", " b"]),
    ],
)
def test_read_coding_sheets_key_dtypes_and_names(make_local_frame, tmp_path, ids):
    sample = make_local_frame(pl.DataFrame({"doc": ids, "question": [1, 2]}))
    names = {"id": "doc", "item": "question", "label": "answer"}
    instrument = {1: INSTRUMENT, 2: ff.Instrument(["x", "y"])}
    paths = ff.write_coding_sheets(sample, tmp_path, instrument=instrument, coders="a", **names)
    fill_labels(paths[0], lambda _, item: {"1": "Some", "2": "y"}[item])

    actual = ff.read_coding_sheets(paths, sample, **names)

    expected_dtype = (sample.collect() if isinstance(sample, pl.LazyFrame) else sample)["doc"].dtype
    assert actual["doc"].dtype == expected_dtype
    assert_columns(actual, {"doc": ids, "question": [1, 2], "answer": ["Some", "y"]})


def test_read_coding_sheets_gives_prevalence_of_labels(make_local_frame, tmp_path):
    results, labels = simulate_study(["no", "yes"], 200, coders=["ann", "bob"])
    results = make_local_frame(results.with_columns(group=pl.col("id") % 5 == 0))
    sample = ff.coding_sample(results, n=20, by="group")
    label_by_key = {(str(key), coder): label for key, _, coder, label in labels.iter_rows()}
    instrument = ff.Instrument(["yes", "no"])
    paths = ff.write_coding_sheets(sample, tmp_path, instrument=instrument, coders=["bob", "ann"])
    for path in paths:
        fill_labels(path, lambda key, _, coder=path.stem: label_by_key[key, coder])

    actual = ff.prevalence(results, truth=ff.read_coding_sheets(tmp_path, sample))

    expected_truth = pl.DataFrame(sample).drop("label").join(labels, on=["id", "item"])
    assert_frames_equal(actual, ff.prevalence(results, truth=expected_truth))


def sort_rows(sheet):
    for offset, row in enumerate(range(6, 1, -1)):
        sheet.move_range(f"A{row}:D{row}", rows=7 + offset - row)


def filter_rows(sheet):
    sheet.row_dimensions[3].hidden = True


def add_columns(sheet):
    sheet.insert_cols(1)
    for row, value in enumerate(["stratum", "hard", "=1/0"], 1):
        sheet.cell(row, 1, value)
    sheet["G20"] = "a note below the table"


def add_title_and_blank_rows(sheet):
    sheet.insert_rows(4, 2)
    sheet.insert_rows(1, 2)
    sheet["A1"] = "My labels"
    sheet["A20"] = " "


def add_and_rename_sheets(sheet):
    sheet.title = "done"
    sheet.parent.create_sheet("notes", 0).append(["id", "comment"])
    sheet.parent.copy_worksheet(sheet)["D2"] = None


def remove_hidden_sheets(sheet):
    for hidden_sheet in sheet.parent.worksheets[1:]:
        sheet.parent.remove(hidden_sheet)


def replace_equivalent_cells(sheet):
    sheet["D1"] = " Label"
    sheet.cell(find_row(sheet, "007"), LABEL_COLUMN, " some\xa0")
    sheet.cell(find_row(sheet, "7"), LABEL_COLUMN, 1.0)
    sheet.cell(find_row(sheet, "7"), ID_COLUMN, 7)


def replace_text(sheet):
    sheet["C2"] = "a corrected text"
    sheet["C3"].value = None


def remove_text_column(sheet):
    sheet.delete_cols(TEXT_COLUMN)


@pytest.mark.parametrize(
    "edit_sheet",
    [
        sort_rows,
        filter_rows,
        add_columns,
        add_title_and_blank_rows,
        add_and_rename_sheets,
        remove_hidden_sheets,
        replace_equivalent_cells,
        replace_text,
        remove_text_column,
    ],
)
def test_read_coding_sheets_harmless_edit(path, edit_sheet):
    with update_workbook(path) as sheet:
        edit_sheet(sheet)

    assert_frames_equal(ff.read_coding_sheets(path, SAMPLE), EXPECTED_TRUTH)


def test_read_coding_sheets_wrong_stored_dimensions(path):
    replace_xml(path, b'<dimension ref="A1:D6"', b'<dimension ref="A1:D2"')

    assert_frames_equal(ff.read_coding_sheets(path, SAMPLE), EXPECTED_TRUTH)


@pytest.mark.parametrize(("result", "expected"), [(b"Some", "Some"), (b"", None)])
def test_read_coding_sheets_formula_result(path, result, expected):
    row = set_cell(path, "007", LABEL_COLUMN, "=E1")
    replace_xml(path, f'r="D{row}"'.encode(), f'r="D{row}" t="str"'.encode())
    replace_xml(path, b"<f>E1</f>", b"<f>E1</f><v>" + result + b"</v>")

    assert ff.read_coding_sheets(path, SAMPLE)["label"][1] == expected


@pytest.mark.parametrize(
    ("document_id", "column", "value", "check", "fragment"),
    [
        ("007", ID_COLUMN, "008", "matches_a_request", "'008'"),
        ("007", ID_COLUMN, None, "matches_a_request", "''"),
        ("007", ID_COLUMN, 7, "matches_a_request", "'text'"),
        ("1e5", ID_COLUMN, 1e5, "matches_a_request", "'100000'"),
        ("1234567890123456789", ID_COLUMN, 1.23456789012346e18, "rounded_ids", "1.23456789"),
        ("007", ITEM_COLUMN, "r", "matches_a_request", "'r'"),
        ("007", TEXT_COLUMN, "TRUE", "matches_a_request", "'007'"),
        ("007", LABEL_COLUMN, "Sone", "known_label", "'Sone'"),
        ("007", LABEL_COLUMN, True, "known_label", "'True'"),
        ("007", LABEL_COLUMN, 0, "known_label", "'0'"),
        ("007", LABEL_COLUMN, "#REF!", "known_label", "'#REF!'"),
        ("007", LABEL_COLUMN, "=D3", "known_label", "'=D3'"),
        ("007", LABEL_COLUMN, datetime(2020, 1, 2), "known_label", "2020-01-02"),
    ],
)
def test_read_coding_sheets_changed_cell(path, document_id, column, value, check, fragment):
    with update_workbook(path) as sheet:
        row = find_row(sheet, document_id)
        sheet.cell(row, column).style = "Normal"
        sheet.cell(row, column).value = value

    with assert_contract_error(check, "ann.xlsx", f"row {row} ", fragment):
        ff.read_coding_sheets(path, SAMPLE)


@pytest.mark.parametrize(
    ("document_id", "check"), [("7", "unique_key"), ("8", "matches_a_request")]
)
def test_read_coding_sheets_added_row(path, document_id, check):
    with update_workbook(path) as sheet:
        sheet.append([document_id, "q"])

    with assert_contract_error(check, "ann.xlsx", "row 7 ", repr(document_id)):
        ff.read_coding_sheets(path, SAMPLE)


@pytest.mark.parametrize(("cell", "header"), [("D1", "answer"), ("E1", "label")])
def test_read_coding_sheets_changed_header(path, cell, header):
    with update_workbook(path) as sheet:
        sheet[cell] = header

    with assert_contract_error("column_in_dataframe", "ann.xlsx", "'label'"):
        ff.read_coding_sheets(path, SAMPLE)


def test_read_coding_sheets_conflicting_sheet_copy(path):
    with update_workbook(path) as sheet:
        sheet.parent.copy_worksheet(sheet).cell(find_row(sheet, "7"), LABEL_COLUMN, "None")

    with assert_contract_error("unique_key", "'coding Copy'", "'coding'", "'7'"):
        ff.read_coding_sheets(path, SAMPLE)


@pytest.mark.parametrize(
    ("labels", "value", "expected"),
    [(["true", "false"], False, "false"), (["0", "1"], 0, "0"), (["01", "02"], 2, "02")],
)
def test_read_coding_sheets_retyped_label(tmp_path, labels, value, expected):
    paths = ff.write_coding_sheets(SAMPLE, tmp_path, instrument=ff.Instrument(labels), coders="a")
    fill_labels(paths[0], lambda *_: value)

    assert ff.read_coding_sheets(paths, SAMPLE)["label"].to_list() == [expected] * 5


def test_read_coding_sheets_ambiguous_number(tmp_path):
    instrument = ff.Instrument(["1.1", "1.10"])
    paths = ff.write_coding_sheets(SAMPLE, tmp_path, instrument=instrument, coders="a")
    fill_labels(paths[0], lambda *_: 1.1)

    with assert_contract_error("known_label", "row 2 ", "'1.10'"):
        ff.read_coding_sheets(paths, SAMPLE)


def test_read_coding_sheets_instrument_variants(path):
    set_cell(path, "007", LABEL_COLUMN, "A few")

    assert_frames_equal(ff.read_coding_sheets(path, SAMPLE, instrument=INSTRUMENT), EXPECTED_TRUTH)


def test_read_coding_sheets_blank_and_deleted_rows(path):
    set_cell(path, "007", LABEL_COLUMN, None)
    with update_workbook(path) as sheet:
        sheet.delete_rows(find_row(sheet, "=A1"))

    actual = ff.read_coding_sheets(path, SAMPLE)

    expected = {"label": ["None", None, "1", "None", None], "coder": ["ann"] * 4 + [None]}
    assert_columns(actual, {"id": SAMPLE["id"], **expected})


def test_read_coding_sheets_no_label_warns(tmp_path):
    paths = ff.write_coding_sheets(SAMPLE, tmp_path, instrument=INSTRUMENT, coders="ann")

    with assert_warns(ff.TruthWarning, "ann.xlsx", "'label'"):
        ff.read_coding_sheets(paths, SAMPLE)


@pytest.mark.parametrize("to_paths", [str, lambda directory: directory.glob("*.XLSX")])
def test_read_coding_sheets_renamed_and_lock_files(path, tmp_path, to_paths):
    path.rename(tmp_path / "final (2).XLSX")
    for name in ("~$final (2).XLSX", ".~lock.final (2).XLSX#", "._final (2).XLSX", "notes.txt"):
        (tmp_path / name).write_text("not a workbook")

    assert_frames_equal(ff.read_coding_sheets(to_paths(tmp_path), SAMPLE), EXPECTED_TRUTH)


def test_read_coding_sheets_copied_file(path, tmp_path):
    copy_path = shutil.copy(path, tmp_path / "bob.xlsx")

    with assert_contract_error("unique_key", "ann.xlsx", "bob.xlsx", "'ann'"):
        ff.read_coding_sheets(tmp_path, SAMPLE)
    actual = ff.read_coding_sheets({"bob": copy_path, "ann": path}, SAMPLE)
    assert_columns(actual, {"coder": ["ann"] * 5 + ["bob"] * 5, "label": LABELS * 2})


@pytest.mark.parametrize("name", ["bob.xlsx", "bob.ods"])
@pytest.mark.parametrize("is_archive", [False, True])
def test_read_coding_sheets_other_format(path, tmp_path, name, is_archive):
    (tmp_path / name).write_text("id,item,label")
    if is_archive:
        ZipFile(tmp_path / name, "w").close()

    with assert_contract_error("workbook_format", name):
        ff.read_coding_sheets(tmp_path, SAMPLE)


def test_read_coding_sheets_later_version(path):
    with update_workbook(path) as sheet:
        sheet.parent[layout.SETTINGS_SHEET]["B1"] = "2"

    with assert_contract_error("workbook_format", "ann.xlsx", "'2'"):
        ff.read_coding_sheets(path, SAMPLE)


def test_read_coding_sheets_size_limit(path, monkeypatch):
    monkeypatch.setattr(layout, "MAX_UNCOMPRESSED_BYTES", 1_000)

    with assert_contract_error("workbook_size", "ann.xlsx", "1,000"):
        ff.read_coding_sheets(path, SAMPLE)


def test_read_coding_sheets_invalid_paths(tmp_path):
    with assert_raises(FileNotFoundError, "`paths`", tmp_path.name):
        ff.read_coding_sheets(tmp_path, SAMPLE)
    with assert_raises(FileNotFoundError, "ann.xlsx"):
        ff.read_coding_sheets(tmp_path / "ann.xlsx", SAMPLE)
    with assert_raises(TypeError, "`paths`", "DataFrame"):
        ff.read_coding_sheets(SAMPLE, tmp_path)


def test_read_coding_sheets_groups_share_ids(tmp_path):
    """Equal texts are coded once, and different texts are distinguished without the group."""
    sample = pl.DataFrame(
        {"system": list("ABAB"), "id": [1, 1, 2, 2], "item": "q", "text": ["x", "y", "z", "z"]}
    )
    (path,) = ff.write_coding_sheets(
        sample, tmp_path, instrument=INSTRUMENT, coders="ann", columns="text"
    )
    fill_labels(path, lambda *cells: {"x": "None", "y": "Some", "z": "1"}[cells[-1]])

    actual = ff.read_coding_sheets(path, sample)

    assert len(read_rows(path)) == 4
    assert_columns(actual, {"system": "ABAB", "label": ["None", "Some", "1", "1"]})
    row = set_cell(path, "1", TEXT_COLUMN, "edited")
    with assert_contract_error("matches_a_request", f"row {row} ", "'text'"):
        ff.read_coding_sheets(path, sample)


@pytest.mark.parametrize("previous_coders", [["ann"], ["ann", "bob"], []])
@pytest.mark.parametrize("has_old_workbook", [False, True])
def test_read_coding_sheets_extended_sample(tmp_path, previous_coders, has_old_workbook):
    previous = EXPECTED_TRUTH[:2].drop("coder")
    if previous_coders:
        previous = previous.join(pl.DataFrame({"coder": previous_coders}), how="cross")
    sample = pl.concat([previous, SAMPLE[2:]], how="diagonal")
    paths = [write_filled_workbook(tmp_path / "second", sample)]
    if has_old_workbook:
        paths.append(write_filled_workbook(tmp_path / "first", SAMPLE[:2]))

    actual = ff.read_coding_sheets(paths, sample)

    assert sorted(row[0] for row in read_rows(paths[0])[1:]) == sorted(SAMPLE["id"][2:])
    coders = previous_coders or ["ann" if has_old_workbook else "previous"]
    expected_rows = [(*row[:-1], coder) for row in EXPECTED_TRUTH[:2].rows() for coder in coders]
    assert sorted(actual.rows()) == sorted(expected_rows + EXPECTED_TRUTH[2:].rows())


def test_read_coding_sheets_two_waves(make_local_frame, tmp_path):
    results, labels = simulate_study(["no", "yes"], 200, coders=["ann", "bob"])
    results = make_local_frame(results.with_columns(group=pl.col("id") % 4 == 0))
    label_by_key = {(str(key), coder): label for key, _, coder, label in labels.iter_rows()}
    options = {"instrument": ff.Instrument(["yes", "no"]), "coders": ["ann", "bob"]}
    truth = None

    for size in (10, 25):
        sample = ff.coding_sample(results, n=size, by="group", previous=truth)
        for path in ff.write_coding_sheets(sample, tmp_path / str(size), **options):
            fill_labels(path, lambda key, _, coder=path.stem: label_by_key[key, coder])
        truth = ff.read_coding_sheets(tmp_path / str(size), sample)

    assert len(read_rows(path)) == 1 + 2 * 15
    assert len(truth) == 2 * 2 * 25
    documents = pl.DataFrame(sample).select("group", "id", "sample_prob").unique()
    expected = ff.prevalence(results, truth=documents.join(labels, on="id"))
    assert_frames_equal(ff.prevalence(results, truth=truth), expected)
    assert_frames_equal(ff.read_coding_sheets(sorted(tmp_path.iterdir()), sample), truth)


def test_read_coding_sheets_two_waves_single_coder(make_local_frame, tmp_path):
    results, labels = simulate_study(["no", "yes"], 200, coders=["ann"])
    label_by_id = {str(key): label for key, _, _, label in labels.iter_rows()}
    options = {"instrument": ff.Instrument(["yes", "no"]), "coders": "ann"}
    truth = None

    for size in (10, 25):
        sample = ff.coding_sample(make_local_frame(results), n=size, previous=truth)
        (path,) = ff.write_coding_sheets(sample, tmp_path / str(size), **options)
        fill_labels(path, lambda key, _: label_by_id[key])
        truth = ff.read_coding_sheets(path, sample)

    assert_columns(truth, {"coder": ["ann"] * 25})


@pytest.mark.parametrize(
    ("cells", "name"),
    [("D2:D4", "label"), ("C3:D3", "label"), ("B2:B6", "item"), ("A5:A6", "id")],
)
def test_read_coding_sheets_merged_key_cells(path, cells, name):
    with update_workbook(path) as sheet:
        sheet.merge_cells(cells)

    with assert_contract_error("workbook_format", "ann.xlsx", cells, repr(name)):
        ff.read_coding_sheets(path, SAMPLE)


@pytest.mark.parametrize("cells", ["A1:D1", "D4:E4", "E4:F6", "C10:D11", "D8:D9"])
def test_read_coding_sheets_other_merged_cells(path, cells):
    with update_workbook(path) as sheet:
        sheet.insert_rows(1, 2)
        sheet["A1"] = "My labels"
        sheet["C10"] = "a note below the table"
        sheet.merge_cells(cells)

    assert_frames_equal(ff.read_coding_sheets(path, SAMPLE), EXPECTED_TRUTH)


@pytest.mark.parametrize("original_has_coder", [False, True])
def test_read_coding_sheets_copy_without_hidden_sheets(path, tmp_path, original_has_coder):
    copy_path = shutil.copy(path, tmp_path / "final.xlsx")
    for edited_path in [copy_path] if original_has_coder else [copy_path, path]:
        with update_workbook(edited_path) as sheet:
            remove_hidden_sheets(sheet)

    with assert_contract_error("unique_key", "'ann'", "'final'", "paths="):
        ff.read_coding_sheets(tmp_path, SAMPLE)
    actual = ff.read_coding_sheets({"ann": path, "bob": copy_path}, SAMPLE)
    assert_columns(actual, {"coder": ["ann"] * 5 + ["bob"] * 5})
    set_cell(copy_path, "007", LABEL_COLUMN, "None")
    with assert_warns(ff.TruthWarning, "final.xlsx", "'ann'", "paths="):
        ff.read_coding_sheets(tmp_path, SAMPLE)


def test_read_coding_sheets_sample_headers(tmp_path):
    """pandas saves its index with an empty header, and people capitalize headers."""
    previous = EXPECTED_TRUTH[:2].rename({"coder": "Coder"})
    sample = pl.concat([previous, SAMPLE[2:]], how="diagonal").with_row_index("")

    actual = ff.read_coding_sheets(write_filled_workbook(tmp_path, sample), sample)

    assert_frames_equal(actual, EXPECTED_TRUTH.rename({"coder": "Coder"}).with_row_index(""))
