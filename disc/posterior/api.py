"""The Python interface."""

from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Self

import pandas as pd

from disc.io import user_path
from disc.posterior.method import KEY, Output, Settings, method_of
from disc.posterior.model import SavedModel
from disc.run import driver
from disc.run.driver import NotFittedError
from disc.run.options import Embedding, FilePath, Fitting, Imputing, Options, method_takes, takes


@dataclass(frozen=True)
class _Fitting(Fitting):
    batch_key: Any = field(default=None, kw_only=True)


@dataclass(frozen=True)
class _Embedding(Embedding, _Fitting):
    pass


@dataclass(frozen=True)
class _Imputing(Output, Imputing):
    pass


@dataclass(frozen=True)
class _Call(Settings, Options):
    data: Any
    _: KW_ONLY
    key_added: str | None = KEY


class Posterior:
    """A model of the posterior method: fit it once, then impute or embed any data with the same genes.

    `data` is always an AnnData, DataFrame, array or sparse matrix with cells in rows, a path, or the result of
    `disc.io.open_counts`. A model that was fitted with a `batch_key` needs one for new data too.
    """

    def __init__(self, *, seed: int = 0) -> None:
        self._settings = Settings(seed=seed)
        self._saved: SavedModel | None = None

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """A saved model, ready to impute."""
        saved = SavedModel.load(user_path(path))
        loaded = cls(seed=saved.seed)
        loaded._saved = saved
        return loaded

    def save(self, path: FilePath) -> None:
        """Write the parameters and the names of the genes and samples to one file."""
        self._fitted().save(user_path(path))

    @method_takes(_Fitting)
    def fit(self, data: Any, **reading: Any) -> Self:
        """Fit a new model to `data`, which is not changed."""
        call = _Fitting(data, **reading)
        self._saved = driver.fit(method_of(self._settings, call.allow_transformed), call).saved
        return self

    @method_takes(_Imputing)
    def impute(self, data: Any, **keywords: Any) -> Any:
        """Impute without fitting. The options and the result are those of `disc.posterior.impute`."""
        settings, options = _split(keywords, Output)
        return driver.impute(method_of(settings, options.allow_transformed, self._fitted()), data, options)

    @method_takes(_Embedding)
    def embed(self, data: Any, **reading: Any) -> Any:
        """The cells' features: a DataFrame for a DataFrame, else an array."""
        call = _Embedding(data, **reading)
        return driver.embed(method_of(self._settings, call.allow_transformed, self._fitted()), call)

    @property
    def gain(self) -> pd.Series:
        """The gain of each gene that the training data had molecules of, as in ``var["posterior_gain"]``."""
        saved = self._fitted()
        return pd.Series(saved.model.gain, pd.Index(saved.input_genes)[saved.model.columns], name="gain")

    def _fitted(self) -> SavedModel:
        if self._saved is None:
            raise NotFittedError("this model is not fitted yet: call fit(data), or use Posterior.load(path)")
        return self._saved


@takes(_Call)
def impute(data: Any, **keywords: Any) -> Any:
    """Estimate each entry's true expression. With `batch_key`, one model has an offset for each sample and gene.

    Parameters
    ----------
    data
        Counts of molecules with cells in rows: an AnnData, DataFrame, array, sparse matrix or path.
    seed
        One seed gives one result, on any number of cores.
    depth
        Give the counts expected at this many times the depth, divided by it, in place of the posterior means:
        ``(count + (depth - 1) mean) / depth``.
    details
        Add the standard deviations.
    {options}

    Returns
    -------
    Any
        An array for an array or sparse matrix, and a DataFrame for a DataFrame or path. An AnnData keeps its ``X``
        and gets these fields, and the call returns None or the copy:

        - ``layers["posterior"]``: the posterior means, on the scale of the counts. With `genes`, they are a DataFrame
          in ``obsm["posterior"]``.
        - ``layers["posterior_sd"]``: their standard deviations, with `details`.
        - ``obsm["X_posterior"]``: the cells' features.
        - ``var["posterior_gain"]``: the natural log of how many times better than the gene's mean the model predicts
          a molecule that it did not see.
        - ``uns["posterior"]``: the settings (``params``), the run's summary, and the numbers of ``features``,
          ``rounds`` and ``cells_fitted``.
    """
    settings, options = _split(keywords, Settings)
    return driver.impute(method_of(settings, options.allow_transformed), data, options)


def _split(keywords: dict[str, Any], kind: type[Output]) -> tuple[Settings, Options]:
    own = {setting.name: keywords.pop(setting.name) for setting in fields(kind) if setting.name in keywords}
    return Settings(**own), Options(**keywords)
