import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

from disc.cli import main

pytestmark = pytest.mark.slow

# Saves a checkpoint after nearly every step, so that a signal is likely to land in the middle of one.
EAGER_TO_SAVE = """
import sys, disc.train.checkpoints as checkpoints, disc.cli
checkpoints._MIN_SECONDS_BETWEEN, checkpoints._WORK_PER_SAVE = 0, 0.1
sys.exit(disc.cli.main())
"""


def arguments(files, out, *more, cells=600):
    words = [
        "--dataset",
        files / "counts.h5ad",
        "--out-dir",
        out,
        "--model-config-file",
        files / "config.json",
    ]
    return [str(word) for word in (*words, *([] if "-tr" in more else ["--max-cells", cells]), *more)]


def imputed(out):
    return anndata.read_h5ad(out / "result" / "imputation.h5ad").layers["disc"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refusal(capsys, words):
    assert main(words) != 0
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("error: ")
    return last_line


@pytest.fixture(scope="module")
def finished(files, tmp_path_factory):
    """A whole run in a process of its own: its folder, and what it printed."""
    out, before = tmp_path_factory.mktemp("finished"), contents(files)
    command = [
        sys.executable,
        "-m",
        "disc",
        *arguments(files, out, "--debug", "1", "--generator-workers", "1"),
    ]
    as_a_user = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}  # set by imports
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=as_a_user)
    assert contents(files) == before
    return out, done.stderr


def test_a_run_writes_the_originals_files(finished, data):
    out, printed = finished
    assert set(contents(out)) - {"result/.lock", ".imputed.json"} == {
        *("log.tsv", "summary.tsv", "summary.pdf", "models/model.h5", "models/run.json"),
        *("result/imputation.h5ad", "result/feature.loom", "result/running_info.hdf5"),
    }
    result = anndata.read_h5ad(out / "result" / "imputation.h5ad")
    pd.testing.assert_frame_equal(result.to_df(), data.to_df())
    with h5py.File(out / "result" / "feature.loom") as file:
        np.testing.assert_array_equal(file["matrix"][()].T, result.obsm["X_disc"])
        assert file["row_attrs/Gene"][0] == b"feature_0"
    summary = pd.read_csv(out / "summary.tsv", sep="\t", index_col=0)
    assert (summary.columns.tolist(), summary.index.tolist()) == (
        ["feature_loss", "feature_mean", "feature_std"],
        [600],
    )
    # All that is printed is our own log: nothing from TensorFlow.
    assert printed == (out / "log.tsv").read_text()
    for words in (
        "Genes modelled: 38 of 40",
        "Outliers kept",
        "filled 100.0% of the zeros",
        "total over input",
        "constraint",
    ):
        assert words in printed


def test_one_seed_gives_one_result_across_processes_readers_and_interfaces(finished, fitted, data):
    np.testing.assert_array_equal(imputed(finished[0]), fitted.impute(data.to_df()))


def test_a_saved_model_is_applied_to_chosen_genes(finished, files, tmp_path):
    model = finished[0] / "models" / "model.h5"
    more = (
        "-tr",
        0,
        "--pretrained-model",
        model,
        "--genes",
        "G8,G3",
        "--format",
        "csv",
        "--memory-usage-rate",
        0.5,
    )
    assert main(arguments(files, tmp_path, *more)) == 0
    table = pd.read_csv(tmp_path / "result" / "imputation.csv", index_col=0)
    np.testing.assert_allclose(table.T, imputed(finished[0])[:, [8, 3]], rtol=1e-6)


def test_each_sample_has_its_own_model(files, tmp_path, data):
    assert main(arguments(files, tmp_path, "--batch-key", "type", cells=100)) == 0
    folders = sorted(path.parents[1].name for path in tmp_path.glob("samples/*/models/model.h5"))
    assert folders == [f"{number}-{name}" for number, name in enumerate(data.obs["type"].unique(), 1)]
    first = imputed(tmp_path)
    assert main(arguments(files, tmp_path, "--batch-key", "type", "--resume", cells=100)) == 0
    assert (tmp_path / "log.tsv").read_text().count("Training had finished") == 3
    np.testing.assert_array_equal(imputed(tmp_path), first)
    assert main(arguments(files, tmp_path, "--overwrite", cells=100)) == 0
    assert not list(tmp_path.glob("samples/*"))


def test_a_saved_model_reports_on_each_sample(finished, files, tmp_path, data):
    more = "-tr", 0, "--pretrained-model", finished[0] / "models" / "model.h5", "--batch-key", "type"
    assert main(arguments(files, tmp_path, *more)) == 0
    with h5py.File(next(tmp_path.glob("samples/1-*/result/running_info.hdf5"))) as file:
        first_sample = data[data.obs["type"] == data.obs["type"].iloc[0]]
        np.testing.assert_array_equal(file["library_size"], first_sample.to_df().sum(axis=1))


def test_a_dry_run_prints_its_forecast_and_writes_nothing(files, tmp_path, capsys):
    assert main(arguments(files, tmp_path / "out", "--dry-run")) == 0
    printed = capsys.readouterr().out
    for words in ("150 cells x 40 genes", "Genes modelled: 38", "Expected time", "Expected memory"):
        assert words in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["-b", "0"], "batch_size"),
        (["-sf", "mean"], "library_size_factor"),
        (["--schedule", "auto", "--warm-up-cells", "5"], "paper schedule"),
        (["--training", "0"], "--pretrained-model"),
        (["--pretrained-model", "absent.h5"], "no such file"),
        (["--model-config-file", "absent.json"], "absent.json"),
        (["--memory-usage-rate", "2"], "--memory-usage-rate"),
        (["-mc", "1000"], "no gene passes"),
        (["--genes", "G100"], "G100"),
        (["--model-genes"], "needs --genes"),
        (["--batch-key", "donor"], "donor"),
        (["--out-dir", "file/out"], "cannot write"),
        (["--frobnicate"], "--frobnicate"),
        (["--pretrained-model", "~$model.h5"], "no such file"),
        (["--allow-mismatch"], "only serves to apply"),
        (["--scheduler", ""], "only applies a saved model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_one_line_and_never_loads_keras(files, tmp_path, more, cause):
    (tmp_path / "file").touch()
    program = "import sys; sys.modules.update(keras=None, tensorflow=None, dask=None); import disc.__main__"
    command = [sys.executable, "-c", program, *arguments(files, "out", *more)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_an_earlier_run_is_kept_unless_asked(finished, files, tmp_path, capsys, make_data):
    out = shutil.copytree(finished[0], tmp_path / "out")
    before = contents(out)
    make_data(seed=1).write_h5ad(tmp_path / "other.h5ad")
    assert "--overwrite" in refusal(capsys, arguments(files, out))
    assert "seed (0, now 1)" in refusal(capsys, arguments(files, out, "--resume", "--seed", 1))
    assert "its data" in refusal(capsys, arguments(files, out, "--resume", "--dataset", tmp_path / "other.h5ad"))
    assert "--genes" in refusal(capsys, arguments(files, out, "--resume", "--genes", "G1"))
    own_model = "--overwrite", "--pretrained-model", out / "models" / "model.h5"
    assert "would replace" in refusal(capsys, arguments(files, out, *own_model))
    assert contents(out) == before

    assert main(arguments(files, out, "--overwrite", "--seed", 1)) == 0
    assert not np.array_equal(imputed(out), imputed(finished[0]))


def test_too_little_disk_is_refused_before_training(files, tmp_path, capsys, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "free" in refusal(capsys, arguments(files, tmp_path))
    assert not (tmp_path / "models").exists()


def test_a_disk_that_fills_leaves_no_result_but_keeps_the_training(finished, files, tmp_path, capsys, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("disc.method.write_running_info", fail)
        assert "No space left" in refusal(capsys, arguments(files, tmp_path))
    assert set(contents(tmp_path / "result")) == {".lock"}
    assert "--resume" in refusal(capsys, arguments(files, tmp_path))
    monkeypatch.delattr("disc.train.loop._run_schedule")
    assert main(arguments(files, tmp_path, "--resume")) == 0
    np.testing.assert_array_equal(imputed(tmp_path), imputed(finished[0]))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_run_resumed_after_ctrl_c_and_kill_equals_an_unbroken_one(files, tmp_path, monkeypatch):
    def words(out, *more):
        return arguments(files, tmp_path / out, "-trs", 1000, *more, cells=20_000)

    checkpoint = tmp_path / "broken" / "models" / "latest.checkpoint"
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        command = [sys.executable, "-c", EAGER_TO_SAVE, *words("broken", "--resume")]
        started = time.time()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_mtime > started):
                time.sleep(0.01)
            time.sleep(0.2)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == status
        assert not list((tmp_path / "broken" / "result").glob("[!.]*"))
        kept = {path.name for path in checkpoint.parent.glob("[!.]*")}
        assert kept <= {"run.json", "latest.checkpoint", "best.checkpoint"}

    assert main(words("unbroken")) == 0
    monkeypatch.delattr("disc.train.loop.starting_weights")  # the checkpoint replaces them
    assert main(words("broken", "--resume", "--generator-workers", 1)) == 0
    assert (tmp_path / "broken" / "log.tsv").read_text().count("Resuming after") == 2
    np.testing.assert_array_equal(imputed(tmp_path / "broken"), imputed(tmp_path / "unbroken"))
    broken, unbroken = contents(tmp_path / "broken"), contents(tmp_path / "unbroken")
    assert (set(broken), broken["summary.tsv"]) == (set(unbroken), unbroken["summary.tsv"])


@pytest.mark.parametrize("option", [("--max-cells", 5), ("-mc", 3), ("--seed", 1), ("--schedule", "paper")])
def test_settings_of_training_are_refused_without_it(finished, files, tmp_path, capsys, option):
    more = "-tr", 0, "--pretrained-model", finished[0] / "models" / "model.h5", *option
    assert "only serves training" in refusal(capsys, arguments(files, tmp_path, *more))


@pytest.mark.parametrize("name", ["summary.tsv", "summary.pdf", "result/running_info.hdf5", "result/imputation.h5ad"])
def test_resuming_replaces_only_what_the_run_wrote(finished, files, tmp_path, capsys, name):
    out = shutil.copytree(finished[0], tmp_path / "out")
    (out / name).write_text("mine")
    before = contents(out)
    assert name in refusal(capsys, arguments(files, out, "--resume"))
    assert contents(out) == before


def test_resuming_keeps_the_result_of_a_later_run(finished, files, tmp_path, capsys):
    out = shutil.copytree(finished[0], tmp_path / "out")
    more = "-tr", 0, "--pretrained-model", out / "models" / "model.h5", "--overwrite", "--genes", "G1"
    assert main(arguments(files, out, *more)) == 0
    assert (out / "summary.tsv").exists() and (out / "models" / "model.h5").exists()
    assert "--overwrite" in refusal(capsys, arguments(files, out, "--resume"))
    assert imputed(out).shape[1] == 1


def test_resuming_keeps_a_model_that_is_not_the_runs(finished, files, fitted, tmp_path, capsys):
    (tmp_path / "models").mkdir()
    shutil.copy(finished[0] / "models" / "run.json", tmp_path / "models")
    fitted.save(tmp_path / "models" / "model.h5")
    assert "another run" in refusal(capsys, arguments(files, tmp_path, "--resume"))


def test_named_genes_join_the_model_and_belong_to_the_run(files, tmp_path, capsys, data):
    named = "--genes", "G3,G9,G7"  # seen in one cell, in none, and in most
    assert main(arguments(files, tmp_path, *named, "--model-genes")) == 0
    result = anndata.read_h5ad(tmp_path / "result" / "imputation.h5ad")
    assert result.var["disc_modelled"].tolist() == [True, False, True]
    assert (result.layers["disc"][1:, 0] > 0).all()
    assert not result.layers["disc"][:, 1].any()
    for other in (named, ("--genes", "G7", "--model-genes")):
        assert "--model-genes" in refusal(capsys, arguments(files, tmp_path, *other, "--resume", "--overwrite"))
