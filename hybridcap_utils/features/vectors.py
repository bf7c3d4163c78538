"""What cosines are taken with."""

import numpy as np


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, so that a dot product is a cosine."""
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
