"""Is a photo like those that a model learned from? Out-of-distribution detection. Chapter 11."""

from typing import NamedTuple

import numpy as np

from hybridcap_utils.features.vectors import unit_vectors

CENTRES = 256
FALSE_ALARMS = 5  # per cent of the validation photos fall below the threshold


class Familiarity(NamedTuple):
    """The training photos, summed up by the centres of their clusters."""

    centres: np.ndarray  #: [centres, channels], each of length 1
    threshold: float  #: a photo whose similarity is lower is unfamiliar

    def similarity(self, vectors: np.ndarray) -> np.ndarray:
        """Each photo's cosine with the nearest centre."""
        return (unit_vectors(vectors) @ self.centres.T).max(axis=1)


def fit_familiarity(train: np.ndarray, validation: np.ndarray) -> Familiarity:
    """Cluster the training photos' vectors, and choose the threshold on the validation photos'."""
    from sklearn.cluster import KMeans

    clusters = KMeans(min(CENTRES, len(train)), random_state=0).fit(unit_vectors(train))
    centres = unit_vectors(clusters.cluster_centers_).astype(np.float16)
    similarities = Familiarity(centres, 0).similarity(validation)
    return Familiarity(centres, float(np.percentile(similarities, FALSE_ALARMS)))
