"""What makes TensorFlow train faster on a CPU. Each was measured to matter: see the page on speed.

On the other backends, each of these does the plain thing.
"""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from keras import ops
from keras.utils import PyDataset

from hybridcap_utils.plumbing.backend import NAME, Nest, Tensor, Variables
from hybridcap_utils.plumbing.devices import has_bfloat16

if NAME == "tensorflow":
    import tensorflow as tf

BFLOAT16 = "auto_mixed_precision_onednn_bfloat16"
# Unless it is told otherwise, that option also does these in 16 bits, which is slower.
IN_FLOAT32 = """
    Add AddN AddV2 Exp Log LogSoftmax Mean Mul Prod RealDiv Rsqrt Sigmoid SigmoidGrad Softmax Sqrt
    Square SquaredDifference Sub Sum Tanh TanhGrad
""".split()
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # the GNU C library's, for `mallopt`
MEGABYTE = 2**20
HAS_GLIBC = platform.libc_ver()[0] == "glibc"


@contextmanager
def bfloat16_products(wanted: bool) -> Iterator[None]:
    """Have graphs multiply matrices in 16-bit floats, on a processor where that is faster.

    Weights, losses and everything outside this block stay in float32.
    """
    if not (wanted and NAME == "tensorflow" and has_bfloat16()):
        yield
        return
    os.environ["TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_INFERLIST_REMOVE"] = ",".join(IN_FLOAT32)
    before = uses_bfloat16_products()
    tf.config.optimizer.set_experimental_options({BFLOAT16: True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({BFLOAT16: before})


def uses_bfloat16_products() -> bool:
    """Whether TensorFlow's graphs multiply matrices in 16-bit floats just now."""
    return tf.config.optimizer.get_experimental_options().get(BFLOAT16, False)


def keep_freed_memory() -> None:
    """Stop Linux's allocator from giving back, after each step, the memory that the next needs."""
    if HAS_GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)  # the most that it allows
        mallopt(M_TRIM_THRESHOLD, 256 * MEGABYTE)
        mallopt(M_TOP_PAD, 64 * MEGABYTE)


def without_autotuning(batches: PyDataset) -> "PyDataset | tf.data.Dataset":
    """The same batches, without the thread by which TensorFlow tunes their loading.

    With that thread, an epoch's end sometimes waits for half a minute or more.
    """
    if NAME != "tensorflow":
        return batches

    def in_order() -> Iterator[Nest]:
        for index in range(len(batches)):
            yield batches[index]

    shapes = tuple(tf.TensorSpec((None, *part.shape[1:]), part.dtype) for part in batches[0])
    dataset = tf.data.Dataset.from_generator(in_order, output_signature=shapes)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(batches)))
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)


def fused(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """Have XLA merge a function's passes over large arrays, as it does for all of JAX's code."""
    if NAME == "tensorflow":
        return tf.function(function, jit_compile=True, autograph=False)
    return function


def dense_gradients(gradients: Sequence[Tensor | None], variables: Variables) -> list[Tensor]:
    """An ordinary tensor for each variable, where a backend gave some rows of one, or None."""
    dense = tf.convert_to_tensor if NAME == "tensorflow" else ops.convert_to_tensor
    pairs = zip(gradients, variables, strict=True)
    return [ops.zeros_like(like) if found is None else dense(found) for found, like in pairs]


def entries(table: Tensor, columns: Tensor, rows: Tensor = None) -> Tensor:
    """`table[rows, columns]`, by default with one from each row in turn.

    TensorFlow cannot index like that, and is slow to differentiate `take_along_axis`.
    """
    columns = ops.cast(columns, "int32")
    if rows is None:
        rows = ops.arange(ops.shape(columns)[0])
    if NAME == "tensorflow":
        return tf.gather_nd(table, tf.stack([rows, columns], axis=1))
    return table[rows, columns]


def gather(values: Tensor, rows: Tensor) -> Tensor:
    """`ops.take(values, rows, axis=0)`, without its five operations for negative rows."""
    if NAME == "tensorflow":
        return tf.gather(values, rows)
    return ops.take(values, rows, axis=0)
