"""The programs in the manual of each release still run, and print the documented output."""

import re
from pathlib import Path

import pytest

from tests.utils.snippets import execute_snippets, get_backend_marks, parse_snippets

# The changelog's upgrade steps, as replacements in the code of a page.
REPLACEMENTS_BY_PAGE = {
    "0.1.0 items.md": {'"question"': '"sports"'},
    # `curve` warns about rows outside its bin edges, unless they are filtered out first.
    "0.2.0 api.md": {"responses.fig.curve": 'responses.query("position <= 60").fig.curve'},
    "0.2.0 data.md": {'keep=["fold"]': 'keep=["fold"], repeats="mean"'},
}
# The snippets whose output has changed according to the changelog, each by a substring of its code.
CHANGED_SNIPPETS_BY_PAGE = {
    # Since 0.3.0, the same seed samples different documents.
    "0.2.0 README.md": ["coding_sample"],
    "0.2.0 items.md": ["validate_sample", "items.prevalence"],
    # 0.2.0 replaced the example study.
    "0.1.0 README.md": ["load_coded_documents"],
    "0.1.0 items.md": ["load_coded_documents", "inspect_cases", "to_responses"],
}


def load_released_pages():
    """Return the snippets of each page, keyed by its version and file name.

    A page whose snippets equal those of an earlier release is omitted.
    """
    snippets_by_page = {}
    for path in sorted(Path(__file__).parent.glob("manual_*.md")):
        version = path.stem.removeprefix("manual_")
        for section in re.split(r"^## ", path.read_text("utf-8"), flags=re.MULTILINE)[1:]:
            file_name, _, markdown = section.partition("\n")
            snippets = parse_snippets(markdown)
            if snippets not in snippets_by_page.values():
                snippets_by_page[f"{version} {file_name}"] = snippets
    return snippets_by_page


SNIPPETS_BY_PAGE = load_released_pages()


def apply_upgrade_steps(page, snippet):
    code = snippet.code
    for old_code, new_code in REPLACEMENTS_BY_PAGE.get(page, {}).items():
        code = code.replace(old_code, new_code)
    return snippet._replace(code=code)


def is_subsequence(expected_words, actual_words):
    remaining_words = iter(actual_words)
    return all(word in remaining_words for word in expected_words)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=get_backend_marks(snippets))
        for page, snippets in SNIPPETS_BY_PAGE.items()
    ],
)
def test_released_page_output(page, request):
    snippets = SNIPPETS_BY_PAGE[page]
    upgraded_snippets = [apply_upgrade_steps(page, snippet) for snippet in snippets]
    changed_substrings = CHANGED_SNIPPETS_BY_PAGE.get(page, [])

    outputs = execute_snippets(upgraded_snippets, request)

    for (code, expected), actual in zip(snippets, outputs, strict=True):
        # A later release may print additional rows and columns between the documented ones.
        has_changed = not is_subsequence(expected.split(), actual.split())
        is_change_expected = any(substring in code for substring in changed_substrings)
        assert has_changed == is_change_expected, f"{code}\nexpected:\n{expected}\ngot:\n{actual}"
