"""What `model.save` records of how our decoders were made, so that `load_model` can remake them."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

from hybridcap_utils.captioners.decoder import Decoder


class SizedDecoder(Decoder):
    """A decoder that is made from the vocabulary's size, the features' channels and settings."""

    shares_memory = True
    settings_class: ClassVar[type]

    def __init__(self, vocabulary_size: int, channels: int, settings: Any) -> None:
        super().__init__()
        self.vocabulary_size = vocabulary_size
        self.channels = channels
        self.settings = settings

    def get_config(self) -> dict[str, Any]:
        """Those three, as JSON."""
        sizes = {"vocabulary_size": self.vocabulary_size, "channels": self.channels}
        return sizes | {"settings": asdict(self.settings)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """An untrained decoder of the same shape."""
        settings = cls.settings_class(**config["settings"])
        return cls(config["vocabulary_size"], config["channels"], settings)
