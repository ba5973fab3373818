"""Locations of the repository, the committed test data and the real data sets."""

import os
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).parents[2]
TEST_DATA_DIRECTORY = PROJECT_ROOT / "tests" / "data"
RESPONSES_DIRECTORY = Path(
    os.environ.get("FIG_FRAMES_DATA", PROJECT_ROOT.parent / "shared" / "data" / "responses")
)
CODING_DIRECTORY = RESPONSES_DIRECTORY.parent / "coding"

requires_real_data = pytest.mark.skipif(
    not RESPONSES_DIRECTORY.is_dir(),
    reason="requires the real data sets: set FIG_FRAMES_DATA to the responses directory",
)
