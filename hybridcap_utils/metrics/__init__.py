"""The metrics of a paper's table, under either paper's protocol, and intervals for them."""

from hybridcap_utils.metrics.bleu import sentence_bleu
from hybridcap_utils.metrics.cider import Cider
from hybridcap_utils.metrics.content import caption_statistics
from hybridcap_utils.metrics.meteor15 import meteor, meteor_missing
from hybridcap_utils.metrics.objects import hallucination
from hybridcap_utils.metrics.scores import METRICS, measure, score, signature, tallies
from hybridcap_utils.metrics.significance import Interval, Tally, interval
from hybridcap_utils.metrics.tokens import protocol_tokens

__all__ = [
    "METRICS",
    "Cider",
    "Interval",
    "Tally",
    "caption_statistics",
    "hallucination",
    "interval",
    "measure",
    "meteor",
    "meteor_missing",
    "protocol_tokens",
    "score",
    "sentence_bleu",
    "signature",
    "tallies",
]
