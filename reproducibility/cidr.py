"""The simulator of CIDR (Lin, Troup and Ho 2017), on which the SDImpute paper measures recovery."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

DROPOUT_STEEPNESS = 0.7

# The SDImpute paper's two data sets, 100 x 8,000 and 200 x 10,000: `simulate_cidr(**PRESETS[name])`.
PRESETS: dict[str, dict[str, int]] = {
    "2 types": {"types": 2, "common_genes": 7480},
    "4 types": {"types": 4, "common_genes": 9460},
}


@dataclass(frozen=True)
class Simulation:
    """Matrices are cells x genes. Cells are grouped by type; genes run differential, markers, common."""

    counts: np.ndarray
    expected: np.ndarray  # the true mean; 0 marks a true zero
    dropout: np.ndarray  # True where an expressed gene dropped out
    labels: np.ndarray  # each cell's type, from 0

    @property
    def expected_after_dropout(self) -> np.ndarray:
        """The values after dropout and before Poisson noise."""
        return np.where(self.dropout, 0.0, self.expected)

    def log_rmse(self, estimate: np.ndarray) -> float:
        """Root mean square of log2(estimate + 1) - log2(true mean + 1), over all entries."""
        return float(np.sqrt(np.mean((np.log2(estimate + 1.0) - np.log2(self.expected + 1)) ** 2)))


def simulate_cidr(
    types: int = 2,
    *,
    cells_per_type: int = 50,
    differential_genes: int = 500,
    markers_per_type: int = 10,
    common_genes: int = 7480,
    log_mean: float = 5.25,
    log_sd: float = 1.0,
    dropout_midpoint: float = 9.2,
    seed: int = 0,
) -> Simulation:
    """Draw counts with dropouts. Half the entries drop out where log2(mean + 1) is `dropout_midpoint`."""
    rng = np.random.default_rng(seed)

    def draw_means(*shape: int) -> np.ndarray:
        return np.expm1(rng.normal(log_mean, log_sd, shape)).clip(min=0)

    is_own_marker = np.eye(types).repeat(markers_per_type, axis=1)
    type_means = np.hstack(
        [
            draw_means(types, differential_genes),
            draw_means(types * markers_per_type) * is_own_marker,
            draw_means(1, common_genes).repeat(types, axis=0),
        ]
    )
    labels = np.arange(types).repeat(cells_per_type)
    expected = type_means[labels]

    dropout_chance = expit(DROPOUT_STEEPNESS * (dropout_midpoint - np.log2(expected + 1)))
    dropout = (rng.random(expected.shape) < dropout_chance) & (expected > 0)
    # A dropout is not always 0: about a quarter of them leave a count or two.
    residue = (rng.poisson(1, expected.shape) - 1).clip(min=0)
    counts = np.where(dropout, residue, rng.poisson(expected.round()))
    return Simulation(counts, expected, dropout, labels)
