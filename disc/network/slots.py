"""The noisy path counts only at seen entries, so for a rarely seen gene it runs on those cells alone."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from disc.network.backend import Tensor, matmul
from disc.network.blocks import block_starts


class AllCells:
    """Every cell of the batch, in place."""

    def pick(self, values: Tensor) -> Tensor:
        return values

    put_back = pick

    def pick_latents(self, latents: Tensor) -> Tensor:
        return ops.reshape(latents, (-1, latents.shape[-1]))


class SeenCells:
    """For each gene, the cells in which it was seen, in K slots; spare slots read as zero.

    Picking is a product with a one-hot matrix, since XLA's gradient of a gather is a slow scatter.
    """

    def __init__(self, seen: Tensor, n_slots: int) -> None:
        """`seen` is (M, 1, N), and true at most `n_slots` times a gene."""
        n_cells = seen.shape[-1]
        seen = ops.cast(seen[:, 0], "float32")
        rank = seen * matmul(seen, np.triu(np.ones((n_cells, n_cells), "float32")))
        slots = np.arange(1, n_slots + 1, dtype="float32")[:, None]
        self.one_hot = ops.cast(ops.equal(rank[:, None], slots), "float32")  # (M, K, N)

    def pick(self, values: Tensor) -> Tensor:
        """(M, 1, T N) -> (M, 1, T K), for any T."""
        n_genes, _, n_cells = self.one_hot.shape
        picked = matmul(ops.reshape(values, (n_genes, -1, n_cells)), self.one_hot, flip_right=True)
        return ops.reshape(picked, (n_genes, 1, -1))

    def put_back(self, values: Tensor) -> Tensor:
        """(M, 1, K) -> (M, 1, N)."""
        return matmul(values, self.one_hot)

    def pick_latents(self, latents: Tensor) -> Tensor:
        """(T, N, S) -> (M, T K, S)."""
        n_steps, n_cells, latent_size = latents.shape
        cells = ops.cast(ops.sum(self.one_hot * np.arange(n_cells, dtype="float32"), axis=2), "int32")
        rows = cells[:, None] + n_cells * np.arange(n_steps, dtype="int32")[:, None]
        return ops.take(ops.reshape(latents, (-1, latent_size)), ops.reshape(rows, (rows.shape[0], -1)), axis=0)


def handovers(seen: Tensor, block_genes: int, slots: Sequence[int]) -> list[Tensor]:
    """For each number of slots, the block from which on it is enough for every gene; `seen` is (M, N).

    This holds for any order of genes, and pays off when they fall in frequency, as the scan orders them.
    """
    starts = np.array(block_starts(seen.shape[0], block_genes), "int32")
    seen_cells = ops.sum(ops.cast(seen, "float32"), axis=1)
    most = ops.max(ops.take(seen_cells, starts[:, None] + np.arange(block_genes, dtype="int32")), axis=1)
    next_block = np.arange(1, len(starts) + 1, dtype="int32")
    return [ops.max(ops.where(most > size, next_block, 0)) for size in slots]
