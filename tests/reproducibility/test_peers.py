"""The peers that run in environments of their own. Most tests use this Python, with a stand-in for MAGIC's package."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from reproducibility.cli import main
from reproducibility.engine import cache, runner
from reproducibility.engine.external import export_input
from reproducibility.engine.inputs import Input
from reproducibility.engine.study import AUTHORS, PAPER, QUICK, Study
from reproducibility.errors import Failed
from reproducibility.figures import disc_4, sdimpute_5
from reproducibility.methods import ENVIRONMENTS, METHODS, PEERS, environments, peer
from reproducibility.methods.environments import Environment, pins

BUILT = Path(__file__).parents[2] / "environments"  # where `fetch --methods` puts them when it is run in the checkout
PYTHON = """#!{python}
import runpy, sys
sys.path.insert(0, {packages!r})
sys.argv = [word for word in sys.argv[1:] if not word.startswith("-")]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
MAGIC = """
import os, time
class MAGIC:
    def __init__(self, random_state):
        self.seed = random_state
    def fit_transform(self, roots):
        {body}
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the peers' environments are not for Windows")


def three_types(cells, genes):
    """One cell and one gene are empty."""
    random = np.random.default_rng(0)
    rates = random.gamma(1, 3, (3, genes))[random.integers(3, size=cells)] * random.uniform(0.4, 2, (cells, 1))
    counts = random.poisson(rates).astype(np.float32)
    counts[4], counts[:, 7] = 0, 0
    return Input("three types", AnnData(sparse.csr_matrix(counts)))


@pytest.fixture
def given():
    return three_types(130, 150)


@pytest.fixture
def study_with_magic(tmp_path):
    def study_with_magic(body, methods=("magic-1.5",), **options):
        environment = Environment("magic_paper", tmp_path / "environments")
        environment.program("").mkdir(parents=True)
        (environment.folder / "magic.py").write_text(MAGIC.format(body=body))
        environment.program("python").write_text(PYTHON.format(python=sys.executable, packages=str(environment.folder)))
        environment.program("python").chmod(0o755)
        (environment.folder / "ready").touch()
        return Study(tmp_path / "out", methods, env_dir=environment.root, **options)

    return study_with_magic


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_each_environment_has_a_runner_and_pins_all_that_it_names(name):
    text = (environments.MANIFESTS / f"{name}.yml").read_text()
    entries = set(re.findall(r"^ *- (.*)", text, re.MULTILINE))
    assert entries == {"conda-forge", *(f"{package}=={version}" for package, version in pins(name).items())} | (
        {"pip:"} & entries
    )
    assert "://" not in text and all(path.is_file() for path in peer.scripts(name))


def test_the_cache_and_the_environment_follow_the_pins_and_the_runner(tmp_path, monkeypatch):
    monkeypatch.setattr(environments, "MANIFESTS", shutil.copytree(environments.MANIFESTS, tmp_path / "manifests"))
    monkeypatch.setattr(peer, "RUNNERS", shutil.copytree(peer.RUNNERS, tmp_path / "runners"))

    def after_adding(line, path):
        path.write_text(path.read_text() + line)
        return cache.made_by("saver"), Environment("saver", tmp_path).folder

    key, folder = after_adding("# another peer's\n", peer.RUNNERS / "drimpute.R")
    assert after_adding("# a remark\n", environments.MANIFESTS / "saver.yml") == (key, folder)
    for script in ("saver.R", "main.R"):
        assert key != (key := after_adding("1\n", peer.RUNNERS / script)[0])
    new_key, new_folder = after_adding("  - r-other==1.0\n", environments.MANIFESTS / "saver.yml")
    assert new_key != key and new_folder != folder


@pytest.mark.slow
def test_a_result_comes_back_in_place_and_is_cached_with_its_cost(study_with_magic, given, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    body = "assert 'PYTHONPATH' not in os.environ and os.environ['HOME'] == os.getcwd(); return roots * self.seed"
    study, given = study_with_magic(body), replace(given, seed=2, wanted_genes=("3", "7", "20"))
    result = study.impute(given)["magic-1.5"]
    np.testing.assert_allclose(result.values(), 4 * given.data.X[:, [3, 20]].toarray(), rtol=1e-5)
    assert result.seconds > 0 and result.peak_gb > 0
    assert study.imputations[0]["made_by"]["magic-impute"] == "1.5.5"
    assert not any(map(Path.is_dir, result.path.parent.iterdir()))
    shutil.rmtree(study.env_dir)
    assert study.impute(given)["magic-1.5"].path == result.path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise ValueError('too few\\n cells')", "^ValueError: too few cells$"),
        ("print('step 1\\rstep 2', flush=True); os.kill(os.getpid(), 9)", "was killed.*last message: step 2$"),
        ("return roots * float('nan')", "not finite"),
    ],
)
def test_a_peer_that_fails_is_reported_with_its_last_message(study_with_magic, given, body, message):
    study = study_with_magic(body, ["magic-paper", "observed"])
    assert list(study.impute(given)) == ["observed"]
    assert isinstance(study.left_out["magic-paper"], Failed) and re.search(message, str(study.left_out["magic-paper"]))


@pytest.mark.slow
def test_a_peer_that_runs_out_of_time_is_stopped(study_with_magic, given):
    study = study_with_magic("print(os.getpid(), flush=True); time.sleep(600)", ["magic-1.5", "observed"])
    for study.time_limit in (0.1, 0.3, 1):  # on a busy machine, the first limits end before the peer starts
        assert list(study.impute(given)) == ["observed"]
        if found := re.fullmatch(r"it ran out of time .* last message: (\d+)", str(study.left_out["magic-1.5"])):
            break
    with pytest.raises(ProcessLookupError):
        os.kill(int(found[1]), 0)
    assert not list(study.out_dir.glob("cache/magic*/*/counts.bin"))


@pytest.mark.slow
def test_a_peer_runs_on_a_cluster(study_with_magic, given, dask_cluster, monkeypatch):
    from disc.run.cluster import connect

    monkeypatch.setattr(cache, "run_measured", None)  # only the workers can impute now
    with connect(dask_cluster.address) as client:
        study = study_with_magic("return roots", ["dca", "magic-paper"], client=client)
        values = study.impute(given)["magic-paper"].values()
    np.testing.assert_allclose(values, given.data.X[:, given.selected].toarray(), rtol=1e-5)
    assert str(study.left_out["dca"]).endswith("fetch --methods dca")


def test_a_paper_s_figures_take_its_peers_once_they_are_built(study_with_magic):
    def peers_of(figure, profile):
        study = replace(built, profile=profile)
        return [name for name in runner._methods_for(figure.FIGURE, "PBMC", study) if name in PEERS]

    built = study_with_magic("pass", [])
    assert peers_of(disc_4, PAPER) == ["magic-paper"]
    assert peers_of(disc_4, QUICK) == peers_of(disc_4, AUTHORS) == peers_of(sdimpute_5, PAPER) == []


def test_a_folder_of_results_takes_the_place_of_a_peer(given, tmp_path):
    exported = export_input(given, tmp_path / "inputs", "csv")
    (tmp_path / "external/alra").mkdir(parents=True)
    (pd.read_csv(exported, index_col=0) + 0.5).to_csv(tmp_path / "external/alra" / exported.name)
    values = Study(tmp_path, ["alra"]).impute(given)["alra"].values()
    np.testing.assert_array_equal(values, given.data.X[:, given.selected].toarray() + 0.5)


def test_list_shows_which_peers_are_ready(study_with_magic, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    assert main(["list", "--env-dir", str(study_with_magic("pass").env_dir), "--data-dir", str(tmp_path)]) == 0
    shown = capsys.readouterr().out
    assert re.search(r"magic-paper +ready", shown) and re.search(r" dca +it has no env.* fetch --methods dca", shown)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--methods", "dca"], "micromamba, which is not on the PATH; get it from"),
        (["PBMC", "--methods", "all"], "micromamba, which is not on the PATH"),
        (["PBMC", "--methods", "DISC"], "no environment to build for 'DISC'.* need --authors"),
    ],
)
def test_fetch_refuses_in_one_line_before_any_work(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("MAMBA_EXE", raising=False)
    assert main(["fetch", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line) and not list(tmp_path.iterdir())


def test_a_failed_build_is_not_ready_and_stops_no_other(tmp_path, monkeypatch, capsys):
    (tool := tmp_path / "micromamba").write_text('#!/bin/sh\ncase "$*" in *dca-*) echo no such package; exit 1; esac\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["fetch", "--methods", "dca", "SAVER", "--env-dir", str(tmp_path)]) == 1
    assert "dca: no such package" in capsys.readouterr().err
    assert [Environment(name, tmp_path).is_ready for name in ("dca", "saver")] == [False, True]


def test_r_is_not_built_where_it_could_not_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MAMBA_EXE", sys.executable)
    assert main(["fetch", "--methods", "saver", "--env-dir", str(tmp_path / "my peers")]) == 2
    assert "has a space" in capsys.readouterr().err and not list(tmp_path.iterdir())


def check_scale(name, given, folder, env_dir):
    """Cells differ fivefold in size, so a result on another scale would lose their order."""
    study = Study(folder, [name], replace(PAPER, training_cells=100 * given.data.n_obs), env_dir=env_dir)
    results, counts = study.impute(given), given.data.X[:, given.selected].toarray()
    assert not study.left_out
    values = results[name].values()
    assert values[counts == 0].any() and not values[4].any()
    assert 0.5 < values.sum() / counts.sum() < 2
    assert np.corrcoef(values.sum(axis=1), counts.sum(axis=1))[0, 1] > 0.7


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_an_environment_is_built_and_its_peer_runs(given, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # micromamba lists each environment there
    search = ["micromamba", "search", "--override-channels", "--channel", "conda-forge", "r-drimpute"]
    if subprocess.run(search, capture_output=True).returncode:
        pytest.skip("conda-forge cannot be reached")
    env_dir = tmp_path / "environments"
    assert main(["fetch", "--methods", "drimpute", "--env-dir", str(env_dir)]) == 0
    check_scale("drimpute", given, tmp_path, env_dir)
    shutil.rmtree(env_dir)  # over a gigabyte, which pytest would keep


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PEERS if not name.endswith("-paper")])
def test_each_runner_gives_the_scale_of_counts(name, tmp_path):
    if not Environment(METHODS[name].adapter, BUILT).is_ready:
        pytest.skip(f"needs: python -m reproducibility fetch --methods {name}")
    # DeepImpute needs over 512 genes, and scVI some thousand steps to learn the cells' sizes.
    shape = {"deepimpute": (130, 800), "scvi-0.3": (800, 60)}.get(name, (130, 150))
    given = three_types(*shape)
    given.data.X *= 1.1  # expected counts and FPKM are no whole numbers
    check_scale(name, given, tmp_path, BUILT)
