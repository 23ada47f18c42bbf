"""The tutorial and the guides: every snippet runs, and gives what its page says."""

import runpy
import shutil
import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite
from sklearn.metrics import adjusted_rand_score

import disc
import sdimpute
from tests.pages import ROOT, run_page, snippets

pytestmark = pytest.mark.slow

MARKERS = {"IL7R": "T", "MS4A1": "B", "GNLY": "T", "NKG7": "T", "CD14": "Mono", "LYZ": "Mono"}
TYPES = ["T", "B", "Mono"]


def simulate(cells=180, depth=1, marker_level=4, seed=0):
    """Three types in two donors and two conditions. ACTB is the same in all cells, and FOXP3 is seen in six."""
    types, number = np.resize(TYPES, cells), np.arange(cells)
    genes = [*MARKERS, "ACTB", "FOXP3", *(f"G{gene}" for gene in range(292))]
    rates = np.random.default_rng(0).lognormal(0.5, 0.5, 300) * np.where(types[:, None] == np.resize(TYPES, 300), 4, 1)
    rates[:, :6] = marker_level * np.where(types[:, None] == list(MARKERS.values()), 1, 0.01)
    rates[:, 6] = 5
    counts = np.random.default_rng(seed).poisson(rates * depth)
    counts[:, 7] = np.where((types == "B") & (number < 18), 2, 0)
    obs = {"cell_type": types, "condition": np.resize(["ctrl", "stim"], cells), "donor": 101 + number // 2 % 2}
    return anndata.AnnData(
        sparse.csr_matrix(counts, dtype=np.float32),
        pd.DataFrame(obs, [f"cell{seed}-{cell}" for cell in number]),
        pd.DataFrame(index=genes),
    )


def result(folder):
    return anndata.read_h5ad(folder / "result" / "imputation.h5ad")


def test_the_tutorial_ends_with_clusters_plots_and_the_counts(tmp_path):
    cells = simulate()
    (folder := tmp_path / "filtered_gene_bc_matrices" / "hg19").mkdir(parents=True)
    mmwrite(folder / "matrix.mtx", cells.X.T)
    (folder / "genes.tsv").write_text("".join(f"id_{gene}\t{gene}\n" for gene in cells.var_names))
    (folder / "barcodes.tsv").write_text("".join(f"{cell}\n" for cell in cells.obs_names))
    run_page("docs/tutorial.md", tmp_path)
    saved = anndata.read_h5ad(tmp_path / "pbmc_imputed.h5ad")
    assert (saved.X != cells.X).nnz == 0
    assert adjusted_rand_score(saved.obs["leiden"], cells.obs["cell_type"]) == 1
    np.testing.assert_allclose(saved.layers["posterior"].sum(axis=1), cells.X.sum(axis=1).A1, rtol=0.01)
    np.testing.assert_allclose(np.expm1(saved.layers["log_imputed"]).sum(axis=1), 1e4, rtol=1e-3)
    assert (tmp_path / "imputed.png").read_bytes() != (tmp_path / "counts.png").read_bytes()


# In their own type the markers have 0.4 molecules, then 4, then 100 in a million: no fixed cut-off suits all three.
@pytest.mark.parametrize(("depth", "marker_level"), [(0.1, 4), (1, 4), (1000, 0.1)])
@pytest.mark.filterwarnings("ignore")  # scanpy's, of names that it will change
def test_the_tutorials_dots_show_the_markers_at_any_depth(tmp_path, monkeypatch, depth, marker_level):
    import matplotlib.pyplot as plt
    import scanpy as sc

    monkeypatch.chdir(tmp_path)
    cells = simulate(600, depth, marker_level)
    cells.obs["leiden"] = pd.Categorical(cells.obs["cell_type"])
    disc.posterior.impute(cells)
    exec(snippets("docs/tutorial.md", "python")[-1], names := {"adata": cells, "sc": sc})
    plt.close("all")
    sizes = names["sizes"]
    own = sizes.index.to_numpy()[:, None] == sizes.columns.map(MARKERS).to_numpy()
    assert sizes.to_numpy()[own].min() > 0.9
    assert sizes.to_numpy()[~own].max() < 0.05


def test_choosing_adds_layers_forecasts_and_advises(tmp_path):
    simulate().write_h5ad(tmp_path / "counts.h5ad")
    printed = run_page("docs/guides/choosing.md", tmp_path, "assert {'posterior', 'sdimpute'} <= set(adata.layers)")
    assert not (tmp_path / "out_disc").exists()
    assert all(f"For {purpose}, use" in printed for purpose in ("plots", "clustering", "tests"))
    assert (tmp_path / "out" / "benchmark.html").exists()


def test_samples_keep_their_difference_and_are_summed(tmp_path):
    cells = simulate(360)
    counts, treated = cells.X.toarray(), (cells.obs["condition"] == "stim").to_numpy()
    counts[treated, 10:13] = np.random.default_rng(1).binomial(counts[treated, 10:13].astype(int), 0.5)
    cells.X = sparse.csr_matrix(counts)
    cells.write_h5ad(tmp_path / "study.h5ad")
    run_page("docs/guides/samples.md", tmp_path)
    saved = result(tmp_path / "out")

    def fall(values):
        return np.log2(values[~treated, 10:13].sum() / values[treated, 10:13].sum())

    assert len(saved.uns["sdimpute"]["samples"]) == 4
    assert fall(disc.posterior.impute(counts)) < 0.8 * fall(counts) < fall(saved.layers["posterior"])
    sums = pd.read_csv(tmp_path / "sums.csv", index_col=0)
    assert sums.shape == (12, 300)
    chosen = treated & (cells.obs["cell_type"] == "B") & (cells.obs["donor"] == 101)
    np.testing.assert_array_equal(sums.loc["B_stim_101"], counts[chosen].sum(axis=0))


def test_the_measurement_of_shrinkage_knows_what_it_planted():
    script = runpy.run_path(str(ROOT / "docs" / "guides" / "shrinkage.py"))
    cells = simulate(2000)
    cells.X = cells.X.toarray()
    cells.X[cells.obs["condition"] == "stim", 10:13] *= 8
    experiment = script["Experiment"](cells, 0)
    script["METHODS"]["half"] = lambda counts, **_: counts / 2
    script["METHODS"]["means"] = lambda counts, **_: np.broadcast_to(counts.mean(axis=0), counts.shape)
    planted = [
        script["log_ratio"](experiment.counts, a, b)[genes].mean() for a, b, genes in experiment.differences.values()
    ]
    assert planted == pytest.approx([3, 1, 1], abs=0.2)
    assert list(experiment.shares_kept("half", False).values()) == pytest.approx([1, 1, 1, 0], abs=0.02)
    assert list(experiment.shares_kept("means", False).values())[:3] == pytest.approx([0, 0, 0], abs=0.02)


def test_trust_tells_known_genes_from_unknown_ones(tmp_path):
    simulate().write_h5ad(tmp_path / "counts.h5ad")
    run_page("docs/guides/trust.md", tmp_path, "adata.write_h5ad('after.h5ad')")
    after = anndata.read_h5ad(tmp_path / "after.h5ad")
    gain = after.var["posterior_gain"]
    assert gain[["MS4A1", "LYZ"]].min() > 0.7
    assert abs(gain["ACTB"]) < 0.1
    assert after.layers["posterior_sd"].min() > 0
    named = result(tmp_path / "out")
    assert named.var["disc_modelled"].to_dict() == {"FOXP3": True, "MS4A1": True}
    assert np.count_nonzero(named.layers["disc"][:, 0]) > named.X[:, 0].nnz == 6


def test_new_data_is_imputed_and_labelled_by_a_saved_model(tmp_path):
    simulate().write_h5ad(tmp_path / "reference.h5ad")
    new = simulate(60, seed=1)[:, ::-1].copy()
    new.write_h5ad(tmp_path / "new.h5ad")
    run_page("docs/guides/new-data.md", tmp_path, "assert (new.obs['predicted_type'] == new.obs['cell_type']).all()")
    applied = result(tmp_path / "applied")
    assert not (tmp_path / "applied" / "models").exists()
    assert list(applied.var_names) == list(new.var_names)
    assert applied.uns["disc"]["zeros_filled"] > 0.9


def run_r(folder, code):
    (folder / "page.R").write_text(code)
    return subprocess.run(["Rscript", "page.R"], cwd=folder, capture_output=True, text=True)


def test_values_and_names_arrive_in_seurat(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    if not shutil.which("Rscript") or run_r(tmp_path, "find.package(c('Seurat', 'hdf5r'))").returncode:
        pytest.skip("needs R with Seurat and hdf5r")
    counts = simulate().to_df().rename(columns={"G0": "Aβ", "G1": "HLA-DRB1"})
    counts.T.to_csv(tmp_path / "counts.csv")
    page = "docs/guides/seurat.md"
    export, *imports = snippets(page, "r")
    start = (
        "object <- Seurat::CreateSeuratObject(as.matrix(read.csv('counts.csv', row.names = 1, check.names = FALSE)))\n"
    )
    done = run_r(tmp_path, start + export + "saveRDS(object, 'object.rds')")
    assert done.returncode == 0, done.stderr
    run_page(page, tmp_path)
    finish = """
        for (name in c("RNA", "imputed", "sdimpute"))
            write.csv(t(as.matrix(GetAssayData(object[[name]], "counts"))), paste0(name, ".csv"))
        write.csv(Embeddings(object, "features"), "features.csv")
        write.csv(violins$data, "violins.csv")
    """
    done = run_r(tmp_path, "library(Seurat); object <- readRDS('object.rds')\n" + "".join(imports) + finish)
    assert done.returncode == 0, done.stderr
    written = result(tmp_path / "out")
    expected = {
        "RNA": counts,
        "imputed": pd.DataFrame(written.layers["posterior"], counts.index, counts.columns),
        "sdimpute": sdimpute.impute(counts).rename(columns={"Aβ": "A&#946;"}),
        "features": pd.DataFrame(written.obsm["X_posterior"], counts.index).rename(
            columns=lambda k: f"feature_{k + 1}"
        ),
    }
    for name, table in expected.items():
        arrived = pd.read_csv(tmp_path / f"{name}.csv", index_col=0)
        pd.testing.assert_frame_equal(
            arrived, table, check_dtype=False, check_index_type=False, check_column_type=False
        )
    plotted = pd.read_csv(tmp_path / "violins.csv", index_col=0).loc[counts.index]
    shares = expected["imputed"]["MS4A1"] / expected["imputed"].sum(axis=1)
    np.testing.assert_allclose(plotted["MS4A1"], np.log1p(1e4 * shares), atol=1e-3)
    assert adjusted_rand_score(plotted["ident"], simulate().obs["cell_type"]) == 1
