"""Downloads are held to their hashes. The hub here is a stand-in that serves one small file."""

import hashlib

import huggingface_hub
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.features import hub

COMMIT = "a" * 40


@pytest.fixture
def served(tmp_path, monkeypatch):
    """What the hub would send. Each download takes the first."""
    contents = []

    def download(repository, name, revision, force_download):
        file = tmp_path / "models--one--model" / "snapshots" / revision / name
        if force_download or not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents.pop(0))
        return str(file)

    pins = {"commit": COMMIT, hub.WEIGHTS: hashlib.sha256(b"ours").hexdigest()}
    monkeypatch.setitem(hub.PINNED, "one/model", pins)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    return contents


def test_a_file_is_downloaded_once_and_again_only_if_it_is_damaged(served):
    served += [b"ours", b"ours"]
    file = hub.hub_file("one/model", hub.WEIGHTS)
    assert hub.hub_file("one/model", hub.WEIGHTS) == file and len(served) == 1
    file.write_bytes(b"ourz")
    assert hub.hub_file("one/model", hub.WEIGHTS).read_bytes() == b"ours"


def test_other_weights_are_refused(served):
    served.append(b"retrained")
    with pytest.raises(HybridcapError, match="not the file that the book uses"):
        hub.hub_file("one/model", hub.WEIGHTS)
