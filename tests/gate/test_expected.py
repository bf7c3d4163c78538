import pytest
from gate.expected import FILE, GATED, SEEDS, allowed, departures, gated_settings

from hybridcap_utils.course import PROFILES
from hybridcap_utils.experiments.judging import PAPER_SYSTEMS
from hybridcap_utils.plumbing.files import read_json


@pytest.mark.parametrize("profile", GATED)
def test_the_expected_scores_belong_to_the_profile(profile):
    recorded = read_json(FILE)[profile]
    assert recorded["settings"] == gated_settings(PROFILES[profile]), "run `make expected`"
    for seeds in recorded["scores"].values():
        assert {system: len(seeds[system]) for system in seeds} == dict.fromkeys(
            PAPER_SYSTEMS, SEEDS
        )


def test_a_tolerance_is_four_deviations_and_never_below_the_median():
    found = allowed({"steady": [5, 5, 5], "usual": [9, 10, 11], "wild": [10, 20, 30]})
    assert found == {"steady": (5, 4), "usual": (10, 4), "wild": (20, 40)}


def test_a_failure_gives_the_expected_and_the_found_value():
    captions, references = ["a heron on the quay"], [["A heron on the quay."]]
    assert not departures({"scores": {"bleu4": {"nic": [96, 97, 98]}}}, "nic", captions, references)
    faults = departures({"scores": {"bleu4": {"nic": [19, 20, 21]}}}, "nic", captions, references)
    assert faults == ["nic bleu4: expected 20.00 +/- 4.00, found 100.00"]
