"""The captioners. Most of their modules load Keras, so import each name from its own."""

__all__: list[str] = []
