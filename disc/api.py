"""The Python interface."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from disc import method
from disc.config_file import read_config_file
from disc.io import InputError, user_path
from disc.model.planning import load_model
from disc.model.trained import TrainedModel
from disc.run import driver
from disc.run.driver import NotFittedError
from disc.run.options import Embedding, FilePath, Fitting, Imputing, Options, method_takes, takes
from disc.run.seam import Method
from disc.settings import Request, Settings
from disc.train.reports import round_table
from disc.train.run_folder import RunFolder


@dataclass(frozen=True, kw_only=True)
class _Model(Settings):
    model_config_file: FilePath | None = None
    pretrained_model: FilePath | None = None
    checkpoint_dir: FilePath | None = None


@dataclass(frozen=True)
class _Call(_Model, Options):
    data: Any
    _: KW_ONLY
    key_added: str | None = method.KEY
    model_genes: bool = False


class DISC:
    """A DISC model: fit it once, then impute or embed any data with the same genes.

    In each method, `data` is an AnnData, DataFrame, array or sparse matrix with cells in rows, a path, or the result
    of `disc.io.open_counts`. Messages go to the logger ``disc``.

    The settings have the names of the original's flags and JSON keys, and an unknown name or a bad value is an error.
    A number may be written as a product such as ``"1.65e-5 * M"``, in which M is the number of modelled genes. The
    settings of the scan that finds M cannot use it: the first five below, `noise_intensity` and `scan_workers`.

    Parameters
    ----------
    min_expressed_cell, min_expressed_cell_average_expression
        A gene is modelled if it is positive in this many cells, and its mean in those cells is above the second
        number. A value of 0 or -1 in either models all genes.
    library_size_factor
        The total to which each cell is scaled: a number, or the cells' ``"median"``.
    z_score_library_size_factor, outlier_cutoff
        The total to which cells are scaled to find outliers, and how many standard deviations above its gene's mean
        an outlier lies. Outliers keep their counts.
    depth
        The sizes of each gene's layers.
    repeat
        The number of recurrent steps.
    dimension_number, compress_dimension
        The size of the latent vector, and the number of features.
    output_scale_factor
        The factor inside the sigmoid of the decoder and the predictor.
    noise_intensity
        In training, each cell is multiplied by a random factor within this distance of 1.
    dropout_rate
        The probability to *keep* a value in training, as in the original.
    alpha_r, alpha_p1, alpha_p2
        The weights of observed entries in the reconstruction loss, and of observed entries and zeros in the
        prediction loss.
    beta_1, beta_2, beta_3, beta_4, beta_5
        The weights of the imputation, reconstruction, prediction, latent and constraint losses. The last is summed
        over the batch, so it grows with `batch_size`.
    beta_6, beta_7, beta_8, beta_9, beta_10
        The weights of the penalties on the encoder and first gene layer, the later layers, the attention and gate,
        the genes' gains, and the compressor. The last has no effect under the ``"auto"`` schedule.
    learning_rate, batch_size
        Adam's learning rate, and the number of cells in a step. Data with fewer cells is one full batch.
    seed
        On one CPU machine, with the same number of cores, one seed gives one result.
    schedule
        ``"auto"`` for a short training from a start that is fitted to the data, or ``"paper"`` for the original's.
    precision
        The type of the operands of the large products in training. ``"auto"`` is bfloat16 under the ``"auto"``
        schedule on a GPU, or on Linux with AVX-512 BF16. Weights and inference are always float32.
    max_cells
        End training once this many cells have been shown.
    warm_up_cells, round_number, training_round_size
        The published stopping rule: the cells shown before a round can be the best, the rounds to wait for a better
        one, and the cells in a round. Giving any of them selects ``"paper"``.
    scan_workers, generator_workers
        The number of threads that read for the scan and for training, at most one a core. They never change a result.
    model_config_file
        A JSON file of settings in the original's layout. Keywords take precedence over it.
    pretrained_model
        A saved model (or a ``.pb`` of the original) from which `fit` starts. It gives the layer sizes, and the weights
        of the genes that both have. The other genes start from random weights.
    checkpoint_dir
        A folder that keeps the training, so that the same call carries on after a stop.
    """

    @method_takes(_Model)
    def __init__(self, **given: Any) -> None:
        if "client" in given:
            raise InputError("training runs on one machine; client= belongs to .impute() of a fitted or loaded DISC")
        paths = (given.pop(name, None) for name in ("model_config_file", "pretrained_model", "checkpoint_dir"))
        config, pretrained, self._checkpoints = (None if path is None else user_path(path) for path in paths)
        self._request = Request((read_config_file(config) if config else {}) | given)
        self._pretrained = load_model(pretrained, self._request) if pretrained else None
        self._model: TrainedModel | None = None

    @classmethod
    def load(cls, path: FilePath, **settings: Any) -> Self:
        """A saved model, ready to impute or to be fitted further, with any `settings` of `DISC`.

        A ``.pb`` needs ``library_size_factor``.
        """
        loaded = cls(pretrained_model=path, **settings)
        loaded._model = loaded._pretrained
        return loaded

    def save(self, path: FilePath) -> None:
        """Write weights, genes, statistics and settings to one file."""
        self._fitted().save(user_path(path))

    @method_takes(Fitting)
    def fit(self, data: Any, **reading: Any) -> Self:
        """Train on `data`, from the pretrained or loaded weights if there are any. `data` is not changed."""
        self._model = driver.fit(self._training(), Fitting(data, **reading)).model
        return self

    @method_takes(Imputing)
    def impute(self, data: Any, **options: Any) -> Any:
        """Impute without training. The options and the result are those of `disc.impute`."""
        return driver.impute(method.applying(self._request, self._fitted()), data, Options(**options))

    @method_takes(Embedding)
    def embed(self, data: Any, **reading: Any) -> Any:
        """The compressed features, cells x 50 by default: a DataFrame for a DataFrame, else an array."""
        return driver.embed(method.applying(self._request, self._fitted()), Embedding(data, **reading))

    @property
    def genes(self) -> list[str]:
        """The modelled genes, in the order of the training data."""
        model = self._fitted()
        return [model.input_genes[column] for column in np.sort(model.columns)]

    @property
    def history(self) -> pd.DataFrame:
        """The mean of each loss term in each round, by cells shown."""
        return round_table(self._fitted().history)

    def _training(self, model_genes: bool = False) -> Method:
        folder = RunFolder(self._checkpoints, resume=True) if self._checkpoints else None
        return method.training(self._request, self._pretrained, folder, model_genes)

    def _fitted(self) -> TrainedModel:
        if self._model is None:
            raise NotFittedError("this DISC model is not fitted yet: call fit(data), or use DISC.load(path)")
        return self._model


@takes(_Call)
def impute(data: Any, **keywords: Any) -> Any:
    """Train DISC on `data` and impute it. With `batch_key`, each sample gets a model of its own.

    The keywords that are not listed here are the settings of `DISC`, such as ``seed``, ``schedule`` or ``max_cells``.

    Parameters
    ----------
    data
        Counts with cells in rows: an AnnData, DataFrame, array, sparse matrix or path.
    {options}
    model_genes
        Model the `genes` even if the gene filter would leave them as they are. The other genes' values then differ
        a little from those of a full run.

    Returns
    -------
    Any
        An array for an array or sparse matrix, and a DataFrame for a DataFrame or path. An AnnData keeps its ``X``
        and gets these fields, and the call returns None or the copy:

        - ``layers["disc"]``: the imputed counts. With `genes`, they are a DataFrame in ``obsm["disc"]``.
        - ``obsm["X_disc"]``: the compressed features.
        - ``var["disc_modelled"]``: whether the gene was imputed. The others keep their counts.
        - ``uns["disc"]``: the settings (``params``) and the run's summary.
    """
    options = Options(**{field.name: keywords.pop(field.name) for field in fields(Options) if field.name in keywords})
    if not isinstance(model_genes := keywords.pop("model_genes", False), bool | np.bool_):
        raise InputError("model_genes must be True or False; name the genes in genes=")
    return driver.impute(DISC(**keywords)._training(bool(model_genes)), data, options)
