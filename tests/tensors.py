"""Comparing the tensors of any backend."""

import numpy as np
from keras import ops


def assert_close(found, wanted, **tolerances):
    found, wanted = (ops.convert_to_numpy(values) for values in (found, wanted))
    np.testing.assert_allclose(found, wanted, **tolerances)
