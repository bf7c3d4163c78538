"""Where chapter 8 finds the verdicts. They are reached in `experiments.verdicts`."""

from hybridcap_utils.experiments.verdicts import claims

__all__ = ["claims"]
