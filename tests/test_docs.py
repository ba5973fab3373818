"""The manual and the docstrings match the code: examples, links, columns and parameters."""

import doctest
import importlib
import inspect
import re
from functools import cache
from typing import get_args
from unittest import mock

import pandas as pd
import pytest

import fig_frames as ff
from fig_frames._fig import metric_registry
from fig_frames._items.column_contract import _COLUMN_DEFAULTS
from tests.utils.paths import PROJECT_ROOT
from tests.utils.snippets import (
    execute_snippets,
    get_backend_marks,
    parse_snippets,
    require_extras,
)

PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
DOCTEST_MODULE_NAMES = sorted(
    ".".join(path.relative_to(PROJECT_ROOT).with_suffix("").parts)
    for path in (PROJECT_ROOT / "fig_frames").rglob("*.py")
    if ">>> " in path.read_text("utf-8") and path.name != "demo.py"
)
SNIPPETS_BY_PAGE = {page.name: parse_snippets(page.read_text("utf-8")) for page in PAGES}
# The groups are the relative path and the anchor. Either may be empty.
LOCAL_LINK_PATTERN = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
# A table whose first header cell is "Column". The group contains the rows after the header.
COLUMN_TABLE_PATTERN = re.compile(r"^\| Column \|.*\n((?:\|.*\n)+)", re.MULTILINE)

TRAIN, RESPONSES = ff.datasets.simulate_responses(20)
SEQUENCES = RESPONSES.head(1).rename(columns={"student_id": "uid", "item_id": "questions"})
ENDORSEMENT_STUDY = ff.datasets.load_coded_documents("endorsement")
CHOICE_STUDY = ff.datasets.load_coded_documents("choice")
SCORED_STUDY = ff.datasets.load_coded_documents("scored")
RESULTS = ENDORSEMENT_STUDY.results
TRUTH = ENDORSEMENT_STUDY.truth
SCORED_BINARY_INSTRUMENT = ff.Instrument(labels=["Yes", "No"], scores=[1, 0])
METRICS = list(metric_registry.METRICS)
COLUMN_KEYWORDS = {"columns", *_COLUMN_DEFAULTS}
ITEMS_METHOD_NAMES = [
    name
    for name in vars(RESULTS.items.__func__)
    if not name.startswith("_") and name not in ("check", "plot")
]


@cache
def validate_mixed_study(truth_attribute):
    """Validate a nominal and an ordinal item against the studies' ``truth`` or ``coders``."""
    study_by_item = {"topic": CHOICE_STUDY, "sentiment": SCORED_STUDY}
    results = pd.concat(study.results for study in study_by_item.values())
    truth = pd.concat(getattr(study, truth_attribute) for study in study_by_item.values())
    instruments = {item: study.instrument for item, study in study_by_item.items()}
    return results.items.validate_sample(instruments, truth=truth, n_boot=100)


def compute_group_comparison():
    return RESPONSES.assign(group=RESPONSES["skill"]).fig.compare_groups(group="group")


def compute_curve_columns():
    """Return the table of ``curve`` without the columns that ``summary`` documents."""
    summary_columns = RESPONSES.fig.summary(TRAIN).filter(regex="^(?!model|gain_pooled)").columns
    return RESPONSES.fig.curve(TRAIN, x="week").drop(columns=summary_columns)


def compute_diagnostic_columns():
    """Return the columns that ``diagnostics=True`` adds to a choice report."""
    return CHOICE_STUDY.results.items.report(diagnostics=True).iloc[:, 4:]


def compute_stratified_sample():
    return RESULTS.assign(group=1).items.coding_sample(by="group").drop(columns="group")


def compute_regression():
    pytest.importorskip("formulaic", reason="requires the extra 'regression'")
    return RESULTS.items.fit_regression("positive ~ 1", truth=TRUTH)


def compute_run_comparison():
    return ff.compare_runs(ENDORSEMENT_STUDY.runs.rename(columns={"prompt": "run"}), run="run")


# For each page and heading with a table of columns, a function that computes the documented table.
TABLE_FACTORY_BY_SECTION = {
    ("api.md", "`Baseline.to_frame`"): lambda: TRAIN.fig.baseline().to_frame(),
    ("api.md", "`augment`"): lambda: RESPONSES.fig.augment(TRAIN).drop(columns=RESPONSES.columns),
    ("api.md", "`by_student`"): lambda: RESPONSES.fig.by_student(TRAIN),
    ("api.md", "`by_item`"): lambda: RESPONSES.fig.by_item(TRAIN),
    ("api.md", "`summary`"): lambda: RESPONSES.fig.summary(TRAIN, metrics=METRICS),
    ("api.md", "`compare`"): lambda: RESPONSES.fig.compare(TRAIN),
    ("api.md", "`compare_groups`"): compute_group_comparison,
    ("api.md", "`calibration`"): lambda: RESPONSES.fig.calibration(),
    ("api.md", "Results"): lambda: RESPONSES.fig.validation(TRAIN).summary,
    ("api.md", "`curve`"): compute_curve_columns,
    ("data.md", "`from_sequences`"): lambda: ff.from_sequences(SEQUENCES, y="y", y_pred="y_pred"),
    ("data.md", "`from_wide`"): lambda: ff.from_wide([[1]], [[0.5]]),
    ("replies.md", "`from_logprobs`"): lambda: RESULTS,
    ("items-api.md", "Two labels: endorsement"): lambda: RESULTS.items.report(
        SCORED_BINARY_INSTRUMENT
    ),
    ("items-api.md", "More labels: choice"): lambda: CHOICE_STUDY.results.items.report(),
    ("items-api.md", "More labels with scores: scored"): lambda: ff.item_report(
        SCORED_STUDY.results, SCORED_STUDY.instrument
    ),
    ("items-api.md", "Diagnostics"): compute_diagnostic_columns,
    ("items-api.md", "`threshold_sensitivity`"): lambda: RESULTS.items.threshold_sensitivity(),
    ("items-api.md", "`inspect_cases`"): lambda: RESULTS.items.inspect_cases(),
    ("items-api.md", "`by_call`"): lambda: RESULTS.items.by_call(SCORED_BINARY_INSTRUMENT),
    ("items-api.md", "`coding_sample`"): compute_stratified_sample,
    ("items-api.md", "`agreement`"): lambda: validate_mixed_study("truth").agreement,
    ("items-api.md", "`labels`"): lambda: validate_mixed_study("truth").labels,
    ("items-api.md", "`confusion`"): lambda: validate_mixed_study("truth").confusion,
    ("items-api.md", "`coders`"): lambda: validate_mixed_study("coders").coders,
    ("items-api.md", "`prevalence`"): lambda: RESULTS.items.prevalence(truth=TRUTH),
    ("items-api.md", "The mean of a scale"): lambda: RESULTS.items.prevalence(
        SCORED_BINARY_INSTRUMENT, truth=TRUTH, value="score"
    ),
    ("items-api.md", "`plan_sample_size`"): lambda: RESULTS.items.plan_sample_size(
        truth=TRUTH, half_width=0.1, cluster="id"
    ),
    ("items-api.md", "`fit_regression`"): compute_regression,
    ("items-api.md", "`compare_runs`"): compute_run_comparison,
    ("items-api.md", "`to_responses`"): lambda: RESULTS.items.to_responses(truth=TRUTH),
}


def parse_documented_columns():
    """Return the names in each table of columns, keyed by the page's name and the heading."""
    columns_by_section = {}
    for page in PAGES:
        for section in re.split(r"^#+ ", page.read_text("utf-8"), flags=re.MULTILINE):
            table_match = COLUMN_TABLE_PATTERN.search(section)
            if table_match is None:
                continue
            heading = section.partition("\n")[0]
            first_cells = [row.split("|")[1] for row in table_match[1].splitlines()]
            columns_by_section[page.name, heading] = re.findall(r"`(\w+)`", "".join(first_cells))
    return columns_by_section


COLUMNS_BY_SECTION = parse_documented_columns()


def parse_anchors(page):
    """Return the anchors that GitHub generates for the headings of ``page``."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def get_warning_marks(snippets):
    """Return the mark that fails a test if ``snippets`` use a deprecated scikit-learn parameter."""
    if any("from sklearn" in snippet.code for snippet in snippets):
        return [pytest.mark.filterwarnings("error::FutureWarning")]
    return []


@pytest.mark.parametrize("module_name", DOCTEST_MODULE_NAMES)
def test_docstring_examples(module_name):
    require_extras("import " + module_name.removeprefix("fig_frames."))
    module = importlib.import_module(module_name)
    # doctest skips a class whose `__module__` is its public import path, unless it is listed here.
    class_names = re.findall(r"^class (\w+)", inspect.getsource(module), re.MULTILINE)
    classes = {class_name: getattr(module, class_name) for class_name in class_names}
    option_flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS

    with mock.patch.object(module, "__test__", classes, create=True):
        actual = doctest.testmod(module, optionflags=option_flags)

    assert actual.attempted > 0
    assert actual.failed == 0


@pytest.mark.parametrize(
    "snippets",
    [
        pytest.param(
            snippets, id=page_name, marks=get_backend_marks(snippets) + get_warning_marks(snippets)
        )
        for page_name, snippets in SNIPPETS_BY_PAGE.items()
        if snippets
    ],
)
def test_page_output(snippets, request):
    outputs = execute_snippets(snippets, request)

    for (code, expected), actual in zip(snippets, outputs, strict=True):
        assert actual.split() == expected.split(), code


@pytest.mark.parametrize(
    "page", [*PAGES, PROJECT_ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_page_links(page):
    for relative_path, anchor in LOCAL_LINK_PATTERN.findall(page.read_text("utf-8")):
        target = page.parent / relative_path if relative_path else page
        assert target.exists(), relative_path
        if anchor:
            assert anchor in parse_anchors(target)


@pytest.mark.parametrize("method_name", ITEMS_METHOD_NAMES)
def test_documented_items_parameters(method_name):
    reference = (PROJECT_ROOT / "docs" / "items-api.md").read_text("utf-8")
    expected = list(inspect.signature(getattr(RESULTS.items, method_name)).parameters)

    signature_match = re.search(rf"^`{method_name}\((.*)\)`$", reference, re.MULTILINE)

    documented_parameters = re.findall(r"(\w+)=", signature_match[1])
    assert documented_parameters == [name for name in expected if name not in COLUMN_KEYWORDS]


@pytest.mark.parametrize(
    "section", sorted(TABLE_FACTORY_BY_SECTION.keys() | COLUMNS_BY_SECTION.keys()), ids=" ".join
)
def test_documented_columns(section):
    table = TABLE_FACTORY_BY_SECTION[section]()

    assert COLUMNS_BY_SECTION[section] == list(table.columns)


def test_metric_type_matches_registry():
    assert list(get_args(metric_registry.Metric)) == METRICS


def test_public_names_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)

    undocumented_names = [name for name in ff.__all__ if not re.search(rf"[`.]{name}\b", manual)]

    assert undocumented_names == []
