"""How the arithmetic is laid out for the machine at hand."""

import os
from dataclasses import dataclass

from disc.network import backend
from disc.network.processor import cpu_features
from disc.settings import Settings


@dataclass(frozen=True)
class Tuning:
    """Only `training_dtype` changes more than the last bits of a result."""

    training_dtype: str = "float32"  # of the operands of the large products; inference is always float32
    block_genes: int = 64
    slots: tuple[int, ...] = (32, 12)  # sizes, falling, for the sparse noisy path

    def dtype(self, training: bool | None) -> str:
        return self.training_dtype if training else "float32"


def tune(settings: Settings, n_genes: int) -> Tuning:
    gpu, dtype = backend.has_gpu(), settings.precision
    if dtype == "auto":  # by the CPU's features and not by a timing, so that one machine always gives one result
        dtype = "bfloat16" if settings.schedule == "auto" and (gpu or "avx512_bf16" in cpu_features()) else "float32"
    # Blocks are for a CPU's cache, and a few of them do not repay the compilation of their loops.
    if gpu or n_genes <= 4 * Tuning.block_genes:
        return Tuning(dtype, n_genes, ())
    if settings.batch_size > 512:  # picking cells costs the square of the batch size
        return Tuning(dtype, slots=())
    return Tuning(dtype, slots=tuple(-(-size * settings.batch_size // 128) for size in Tuning.slots))


def limit_gpu_memory(share: float) -> None:
    """Must come before the first use of the GPU, which fixes the size of the process's memory pool."""
    if backend.NAME == "jax":
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(share)
    elif backend.has_gpu():
        v1 = backend.tf.compat.v1
        v1.Session(config=v1.ConfigProto(gpu_options=v1.GPUOptions(per_process_gpu_memory_fraction=share))).close()
