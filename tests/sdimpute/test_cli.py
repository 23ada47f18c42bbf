import json
import os
import shutil
import subprocess
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

import sdimpute
from disc.io import open_counts
from disc.run.labels import read_label_file, write_label_file
from sdimpute.cli import main


@pytest.fixture
def dataset(deep, tmp_path):
    obs = pd.DataFrame({"type": deep.labels, "sample": ["a", "b"] * 30}, [f"c{i}" for i in range(60)])
    var = pd.DataFrame(index=[f"g{i}" for i in range(330)])
    anndata.AnnData(deep.counts, obs, var).write_h5ad(tmp_path / "in.h5ad")
    return tmp_path / "in.h5ad"


@pytest.fixture
def result(tmp_path):
    return tmp_path / "out" / "result"


@pytest.fixture
def command(dataset, result):
    return lambda *options: main(["--dataset", str(dataset), "--out-dir", str(result.parent), *map(str, options)])


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("--k-range 3 5 --criterion ch --seed 4", {"k_range": (3, 5), "criterion": "ch", "seed": 4}),
        (
            "--labels type --neighbors 4 --threshold 0.6 --details",
            {"labels": "type", "neighbors": 4, "threshold": 0.6, "details": True},
        ),
        ("--k 2 --variant r-package --no-log", {"k": 2, "variant": "r-package", "log": False}),
        ("--k 3 --batch-key sample --no-normalize", {"k": 3, "batch_key": "sample", "normalize": False}),
    ],
)
def test_the_command_does_what_the_function_does(command, dataset, result, options, settings):
    assert command(*options.split()) == 0
    written = anndata.read_h5ad(result / "imputation.h5ad")
    expected = sdimpute.impute(anndata.read_h5ad(dataset), copy=True, **settings)
    np.testing.assert_array_equal(written.X.toarray(), expected.X)
    np.testing.assert_equal(*({key: data.layers[key] for key in data.layers if key} for data in (written, expected)))
    pd.testing.assert_frame_equal(written.obs.astype(str), expected.obs.astype(str))
    assert json.loads((result / "summary.json").read_text()) == expected.uns["sdimpute"]
    np.testing.assert_equal(written.uns["sdimpute"]["k"], expected.uns["sdimpute"]["k"])


@pytest.mark.parametrize("kind", ["loom", "zarr", "csv"])
def test_formats_and_chosen_genes(command, deep, result, kind):
    assert command("--k", 3, "--format", kind, "--genes", "g7,g2") == 0
    layer = "sdimpute" if kind == "zarr" else None
    with open_counts(result / f"imputation.{kind}", layer=layer, allow_transformed=True) as written:
        assert list(written.gene_names) == ["g7", "g2"]
        values = written.rows(0, 60).toarray().astype(np.float32)
    np.testing.assert_array_equal(values, sdimpute.impute(deep.counts, k=3)[:, [7, 2]])


def test_details_in_a_loom(command, result):
    assert command("--k", 3, "--format", "loom", "--details") == 0
    with h5py.File(result / "imputation.loom") as loom:
        assert set(loom["layers"]) == {"sdimpute_changed", "sdimpute_dropout_index"}
        assert json.loads(loom.attrs["sdimpute"])["k"] == 3


def test_the_written_blocks_serve_as_labels(command, dataset, result):
    assert command("--k", 4) == 0
    again = sdimpute.impute(dataset, labels=result / "blocks.csv")
    np.testing.assert_array_equal(again, anndata.read_h5ad(result / "imputation.h5ad").layers["sdimpute"])


def test_names_in_the_blocks_file_stay_text_and_read_back(tmp_path):
    names, path = pd.Index(["=1+1", "@b", 'c"', "d"]), tmp_path / "blocks.csv"
    write_label_file(path, names, pd.Categorical(["-x", "y", "-x", None]))
    assert pd.read_csv(path).loc[0].tolist() == ["'=1+1", "'-x"]
    assert read_label_file(path, names[::-1]).tolist() == ["NA", "-x", "y", "-x"]


def test_an_earlier_result_is_kept(command, result, capsys):
    assert command("--k", 3) == 0
    assert "of the zeros and changed" in capsys.readouterr().err
    assert command("--k", 2) == 2
    assert json.loads((result / "summary.json").read_text())["k"] == 3
    assert command("--k", 2, "--overwrite") == 0
    assert json.loads((result / "summary.json").read_text())["k"] == 2


def test_too_little_disk_is_refused_before_any_fitting(command, tmp_path, capsys, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.delattr("sdimpute.planning.SampleImputation")
    assert command() == 2
    assert "GB free" in capsys.readouterr().err


def test_a_failed_run_leaves_nothing(command, result, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sdimpute.filling.Filler.fill", interrupt)
    assert command("--k", 3) == 130
    assert not [path for path in result.iterdir() if path.name != ".lock"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--k 0", "whole number from 1"),
        ("--labels kind", "neither a file nor a column"),
        ("--details --format csv", "needs a format with layers"),
        ("--genes nope", "'nope'"),
        ("--variant r-package --k 40", "at least 80 cells"),
    ],
)
def test_refusals_are_one_line(command, result, capsys, options, message):
    assert command(*options.split()) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not list(result.glob("imputation*"))


@pytest.mark.slow
def test_another_process_gives_the_same_result_without_tensorflow(dataset, result):
    arguments = ["--dataset", dataset, "--out-dir", result.parent, "--k-range", "5", "7"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sdimpute", *arguments],
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "5"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "sklearn" in imported and not imported & {"tensorflow", "keras", "jax", "loompy", "distributed"}
    written = anndata.read_h5ad(result / "imputation.h5ad").layers["sdimpute"]
    np.testing.assert_array_equal(written, sdimpute.impute(dataset, k_range=(5, 7)))


def test_help_does_not_wait_for_scikit_learn():
    words = [sys.executable, "-X", "importtime", "-m", "sdimpute", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "--variant" in done.stdout
    assert "sklearn" not in done.stderr
