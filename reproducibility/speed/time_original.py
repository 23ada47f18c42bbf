"""Time the steps of the original DISC on a saved batch. Runs in the original's environment, on Python 3.7."""

import json
import sys
import timeit
from typing import Any


def main(path: str, repeats: str) -> None:
    import numpy as np
    import tensorflow as tf

    original: Any = __import__("disc.model", fromlist=["DISC"])  # the other package of that name
    batch = np.load(path)
    network = original.DISC(log_fn=lambda *_: None)
    network.modeling(np.arange(len(batch["norm_max"])).astype(str), batch["norm_max"])
    network.training()
    names = ("input_raw", "batch_library_size", "library_size_factor", "z_norm_mean", "z_norm_std")
    inputs = {getattr(network, name): batch[name] for name in names}

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())

        def median_seconds(*operations: Any) -> float:
            times = timeit.repeat(
                lambda: [session.run(op, inputs) for op in operations], number=1, repeat=int(repeats) + 1
            )
            return float(np.median(times[1:]))

        # Its training loop runs the main update and the compressor's one after the other.
        step = median_seconds(network.train_op1, network.train_op2)
        print(json.dumps({"step": step, "inference": median_seconds(network.output_element)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
