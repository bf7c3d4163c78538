import pytest

from hybridcap_tools.cli.experiments import experiment
from hybridcap_utils import HybridcapError
from hybridcap_utils.course import PROFILES, reference
from hybridcap_utils.experiments.catalogue import EXPERIMENTS


def test_it_prints_this_runs_figures_beside_ours(tiny_run, monkeypatch, capsys):
    monkeypatch.setitem(PROFILES, "quick", tiny_run.profile)
    experiment("diversity", "quick", None, tiny_run.workspace.folder)
    [line] = [row for row in capsys.readouterr().out.splitlines() if row.startswith("correlation")]
    here, ours = EXPERIMENTS["diversity"](tiny_run), reference("diversity")
    assert line.split()[1:] == f"{here['correlation']:.2f} {ours['correlation']:.2f}".split()


def test_a_misspelt_experiment_is_named_before_any_download():
    with pytest.raises(HybridcapError, match="stated-size"):
        experiment("stated-sise")
