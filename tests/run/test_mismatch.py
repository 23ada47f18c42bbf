import logging
from dataclasses import dataclass, field

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import disc
from disc.io import Block, InputError
from disc.posterior import Posterior, cli
from disc.run import driver
from disc.run.cluster import connect
from disc.run.options import Options
from disc.run.seam import Method, Record, Sizes

GENES = [*(f"Lung{n}" for n in range(12)), *(f"Type{n}" for n in range(24)), *(f"G{n}" for n in range(114))]
REFUSED = r"does not suit the saved model: .* 12 of the model's commonest genes \('Lung.*--allow-mismatch"


def rates(seed, lung):
    """Three types, each with eight markers that the others lack altogether."""
    random = np.random.default_rng(seed)
    means = random.lognormal(0, 0.7, len(GENES)) * random.lognormal(0, 0.3, (3, len(GENES)))
    means[:, :12], means[:, 12:36] = lung, 6 * np.eye(3).repeat(8, axis=1)
    return means


LUNG, BRAIN = rates(0, lung=8), rates(1, lung=0)


def tissue(means, cells, seed=0):
    counts = np.random.default_rng(seed).poisson(means[np.arange(cells) % len(means)])
    names = pd.DataFrame(index=[f"cell{n}" for n in range(cells)])
    return anndata.AnnData(sparse.csr_matrix(counts, dtype="f4"), names, pd.DataFrame(index=GENES))


def mixture(lung, brain):
    parts = {"lung": tissue(LUNG, lung, 1), "brain": tissue(BRAIN, brain, 2)}
    return anndata.concat(parts, label="organ", index_unique="-")


@dataclass
class Nearest:
    """A plan and its fit, which give a cell the likeliest of these profiles."""

    profiles: np.ndarray
    imputed: list = field(default_factory=list)
    modelled = np.ones(len(GENES), bool)
    common_genes = np.argsort(np.exp(-LUNG).mean(axis=0), kind="stable")
    sizes, block_cells, threads = Sizes(4), 100, 1

    def fit(self, counts):
        return self

    def impute_rows(self, rows, cells):
        assert len(cells) <= self.block_cells
        self.imputed.extend(cells)
        likeliest = (rows @ np.log(self.profiles + 0.01).T).argmax(axis=1)
        return Block((self.profiles[likeliest] * rows.sum(axis=1).A / LUNG[0].sum()).astype("f4"))

    def record(self, counts, folder):
        return Record({})

    def impute(self, data, pools=False, **options):
        method = Method("nearest", logging.getLogger("disc"), lambda *_: self, is_saved=True, pools_samples=pools)
        return driver.impute(method, data, Options(**options))


@pytest.fixture(scope="module")
def posterior():
    return Posterior().fit(tissue(LUNG, 600))


@pytest.fixture(params=["nearest", "posterior", pytest.param("disc", marks=pytest.mark.slow)], scope="module")
def model(request, tmp_path_factory):
    if request.param != "disc":
        return Nearest(LUNG) if request.param == "nearest" else request.getfixturevalue("posterior")
    small = disc.DISC(dimension_number=32, depth="8_1", repeat=1, max_cells=40_000, learning_rate=0.003)
    small.fit(tissue(LUNG, 600)).save(path := tmp_path_factory.mktemp("model") / "model.h5")
    return disc.DISC.load(path)


FITTING = {
    "a new sample": tissue(LUNG, 1500, 1),
    "one type": tissue(LUNG[:1], 1500, 1),
    "shallow": tissue(LUNG / 10, 500, 1),
    "one type, deep": tissue(LUNG[1:2] * 10, 300, 1),
    "five cells": tissue(LUNG[2:], 5, 1),
    "one cell": tissue(LUNG, 1, 1),
    "empty cells among them": tissue(LUNG * [[1], [1], [0]], 300, 1),
}
FOREIGN = {
    "another tissue": tissue(BRAIN, 1500),
    "few cells": tissue(BRAIN, 60),
    "shallow": tissue(BRAIN / 5, 500),
    "stray molecules": tissue(BRAIN + 0.005, 500),
    "traces of many markers": tissue(np.where(np.arange(len(GENES)) < 36, 0.03, BRAIN), 500),
    "a third of the file": mixture(2000, 1000),
    "most of the file": mixture(300, 2700),
}


@pytest.mark.parametrize("name", FITTING)
def test_the_models_tissue_is_accepted(model, name):
    assert len(set(model.impute(FITTING[name], copy=True).layers) - {None}) == 1


@pytest.mark.parametrize("name", FOREIGN)
def test_a_foreign_tissue_is_refused(model, name):
    with pytest.raises(InputError, match=r"the data does not suit .*'Lung\d+'.*--allow-mismatch"):
        model.impute(FOREIGN[name])
    assert not FOREIGN[name].layers


def test_genes_that_are_not_in_the_file_cannot_be_invented(posterior):
    assert posterior.impute(tissue(BRAIN, 300)[:, 12:].to_df()).shape == (300, len(GENES) - 12)
    with pytest.raises(InputError, match=REFUSED):
        posterior.impute(tissue(BRAIN, 300)[:, 120::-1].to_df())


def test_a_model_that_knows_no_types_accepts_its_own_data():
    assert Nearest(LUNG.mean(axis=0, keepdims=True)).impute(tissue(LUNG, 2000).X).min() > 0


def test_the_override_shows_the_harm_and_the_check_changes_no_value(posterior):
    assert posterior.impute(tissue(BRAIN, 200).to_df(), allow_mismatch=True)["Lung0"].mean() > 0.5
    lung = tissue(LUNG, 200, 1).to_df()
    pd.testing.assert_frame_equal(posterior.impute(lung), posterior.impute(lung, allow_mismatch=True), check_exact=True)


@pytest.mark.parametrize("pools", [False, True])
def test_each_sample_is_checked(pools):
    data = mixture(3000, 100)
    Nearest(LUNG).impute(data, copy=True)  # too few to be found among the others
    with pytest.raises(InputError, match=f"sample 'brain' {REFUSED}"):
        Nearest(LUNG).impute(data, pools, batch_key="organ")


def test_the_check_imputes_a_bounded_sample_or_nothing():
    (fitting := Nearest(LUNG)).impute(tissue(LUNG, 3000))
    assert fitting.imputed == list(range(3000))
    with pytest.raises(InputError, match="the 1,024 cells checked"):
        (foreign := Nearest(LUNG)).impute(tissue(BRAIN, 5000))
    assert np.histogram(foreign.imputed, 4, (0, 5000))[0].tolist() == [256] * 4


@pytest.fixture
def command(posterior, tmp_path):
    posterior.save(tmp_path / "model.h5")
    tissue(BRAIN, 5000).write_h5ad(tmp_path / "brain.h5ad")
    paths = {"dataset": "brain.h5ad", "pretrained-model": "model.h5", "out-dir": "out"}
    return [f"--{option}={tmp_path / name}" for option, name in paths.items()]


def test_a_refused_command_leaves_the_earlier_run(command, tmp_path, capsys):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "out").rglob("*")}

    assert cli.main([*command, "--allow-mismatch"]) == 0
    before = files()
    assert cli.main([*command, "--overwrite"]) == 2
    assert "does not suit" in capsys.readouterr().err
    assert files() == before


@pytest.mark.slow
def test_a_worker_gives_the_local_verdict(dask_cluster, posterior, tmp_path, monkeypatch):
    mixture(3000, 2000).write_h5ad(mixed := tmp_path / "mixed.h5ad")
    tissue(LUNG[:1], 300).write_h5ad(one_type := tmp_path / "one_type.h5ad")
    with pytest.raises(InputError, match=REFUSED) as local:
        posterior.impute(mixed)
    monkeypatch.setattr("disc.posterior.method.Applied.impute_rows", lambda *_: pytest.fail("not on a worker"))
    with connect(dask_cluster.address) as client:
        with pytest.raises(InputError) as remote:
            posterior.impute(mixed, client=client, output=tmp_path / "out.zarr")
        assert str(remote.value) == str(local.value)
        assert set(tmp_path.iterdir()) == {mixed, one_type}
        assert posterior.impute(one_type, client=client, output=tmp_path / "out.zarr").is_dir()
