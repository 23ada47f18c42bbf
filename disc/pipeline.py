"""The tf.data pipeline around the shuffled reader."""

from collections.abc import Generator

from disc.batches import Batch, Load, ShuffledReader
from disc.network import backend
from disc.threads import useful_workers


def stream_batches(reader: ShuffledReader, first_batch: int, readers: int) -> Generator[Batch, None, None]:
    """Endless batches, read ahead by several readers and queued in order. Close it to stop them."""
    if backend.NAME != "tensorflow":  # a machine with JAX need not have TensorFlow
        yield from reader.batches(first_batch, readers)
        return
    import tensorflow as tf

    failures: list[Exception] = []

    def load(number: int) -> Load:
        try:
            return reader.load(number)
        except Exception as error:
            failures.append(error)  # tf.data would turn it into text
            raise

    per_cell = tf.TensorSpec([reader.batch_size], tf.float32)
    batch = {
        "values": tf.TensorSpec([reader.batch_size, reader.n_genes], tf.float32),
        "depth": per_cell,
        "share": per_cell,
    }
    first_load, skipped = reader.locate(first_batch)
    no_autograph = tf.autograph.experimental.do_not_convert
    dataset = (
        tf.data.Dataset.counter(first_load)
        .map(
            no_autograph(
                lambda number: tuple(tf.numpy_function(load, [number], [tf.float32, tf.int32, tf.int64, tf.float32]))
            ),
            num_parallel_calls=useful_workers(readers),
            deterministic=True,
        )
        .flat_map(
            no_autograph(lambda *load: tf.data.Dataset.from_generator(reader.cut, args=load, output_signature=batch))
        )
        .skip(skipped)
        .prefetch(4)
    )
    try:
        yield from dataset.as_numpy_iterator()
    except tf.errors.OpError:
        if failures:
            raise failures[0] from None
        raise
