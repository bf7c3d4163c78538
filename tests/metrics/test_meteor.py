import pytest
from metrics.awkward import awkward_captions, coco_tokenised
from pycocoevalcap.meteor.meteor import Meteor

from hybridcap_utils import HybridcapError
from hybridcap_utils.metrics import meteor, meteor15, meteor_missing

WORDS = "a the on heron herons kite boat ship runs running large big in front of café".split()


@pytest.mark.slow
@pytest.mark.skipif(bool(meteor_missing()), reason=meteor_missing())
def test_meteor_matches_the_coco_tool_together_and_singly(random):
    def sentence():
        return " ".join(random.choice(WORDS, random.integers(1, 10)))

    captions = ["a grey heron", "", "one ||| two\nEVAL ||| 3", *(sentence() for _ in range(60))]
    references = [["A grey heron."], *([sentence(), sentence()] for _ in captions[1:])]
    awkward = [*awkward_captions(30), "a jug of 1 1/2 cups"]
    captions += awkward
    references += [[caption[len(caption) // 4 :], sentence()] for caption in awkward]
    together, singly = Meteor().compute_score(
        coco_tokenised(references), coco_tokenised([[caption] for caption in captions])
    )
    ours = meteor(captions, references)
    assert ours.score / 100 == pytest.approx(together)
    assert ours.formula(ours.counts) / 100 == pytest.approx(singly)


def test_without_java_or_the_extra_the_message_names_both(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(meteor15, "find_spec", lambda name: None)
    meteor15._program.cache_clear()
    with pytest.raises(HybridcapError, match=r"`meteor` extra .* and Java"):
        meteor(["a caption that no other test scores"], [["a reference"]])
