"""Plant a fault in a copy of the package, and see that a test catches it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BOOK = Path(__file__).parents[2]
FAULTS = {
    "misaligned features": (
        "course/encoding.py",
        "return rows[:].astype(np.float32)",
        "return np.roll(rows[:], 1, axis=0).astype(np.float32)",
        "course/test_pipeline.py::test_each_row_of_features_is_that_photos",
    ),
    "the worst beam": (
        "captioners/beam.py",
        "return max(finished or beam",
        "return min(finished or beam",
        "captioners/test_beam.py::test_a_beam_wide_enough_finds_the_likeliest_caption",
    ),
    "flipped selector labels": (
        "selection/selector.py",
        ".inputs(features), margins > 0",
        ".inputs(features), margins <= 0",
        "selection/test_selector.py::test_a_narrow_feature_is_used_only_once_it_is_standardised",
    ),
    "a test photo in a fit": (
        "course/pipeline.py",
        'self.photos("validation"), folder)',
        'self.photos("test"), folder)',
        "course/test_pipeline.py::test_a_fit_is_given_no_test_photo",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("module", "right", "wrong", "test"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(tmp_path, module, right, wrong, test):
    for folder in ("hybridcap_utils", "hybridcap_tools", "scripts", "tests"):
        shutil.copytree(BOOK / folder, tmp_path / folder)
    shutil.copy(BOOK / "pyproject.toml", tmp_path)
    source = tmp_path / "hybridcap_utils" / module
    assert source.read_text("utf-8").count(right) == 1
    source.write_text(source.read_text("utf-8").replace(right, wrong), "utf-8")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", f"tests/{test}"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
    )
    assert "1 failed" in result.stdout and "AssertionError" in result.stdout, result.stdout
