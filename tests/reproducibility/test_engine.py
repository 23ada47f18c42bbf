import warnings
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disc.io import InputError
from reproducibility.engine import cache, inputs, page, scores
from reproducibility.engine.external import export_input
from reproducibility.engine.figure import Tolerance
from reproducibility.engine.inputs import Input
from reproducibility.engine.study import AUTHORS, PAPER, QUICK, STAND_IN, Study
from reproducibility.engine.table import Table, read_table, write_csv
from reproducibility.errors import Failed
from reproducibility.figures import all_figures, find_figures


@pytest.fixture
def given():
    random = np.random.default_rng(0)
    counts = random.poisson(random.lognormal(-0.5, 1.5, 60), (40, 60))
    names = [f"{number}-cell" for number in range(40)], [f"Gene-{number}" for number in range(60)]
    return Input("tiny", anndata.AnnData(sparse.csr_matrix(counts), *(pd.DataFrame(index=index) for index in names)))


@pytest.fixture
def started(monkeypatch):
    """The folders for which a process was started."""
    folders, run = [], cache.run_measured
    monkeypatch.setattr(cache, "run_measured", lambda argv, **options: folders.append(argv[-2]) or run(argv, **options))
    return folders


def test_genes_are_selected_by_the_papers_rule(given):
    counts = given.data.X.toarray()
    positive = (counts > 0).sum(axis=0)
    assert given.selected.tolist() == np.flatnonzero((positive >= 10) & (counts.sum(axis=0) > positive)).tolist()
    assert 0 < len(given.selected) < 60


@pytest.mark.slow
def test_imputations_are_cached_by_values_method_settings_and_seed(given, tmp_path, started):
    study, two = Study(tmp_path, ["observed", "sdimpute"]), {"sdimpute": {"k": 2}}
    first = study.impute(given, two)["sdimpute"]
    renamed = Input("other name", anndata.AnnData(given.data.X.astype(np.float32)))
    assert study.impute(renamed, two)["sdimpute"].path == first.path
    assert len(started) == 1
    assert first.seconds > 0 and first.peak_gb > 0
    for changed in [(given, {"sdimpute": {"k": 3}}), (replace(given, seed=1), two), (given.downsampled(0.9, 0), two)]:
        assert study.impute(*changed)["sdimpute"].path != first.path
    assert len(started) == 4


@pytest.mark.slow
def test_a_result_is_read_by_cells_and_genes_and_other_genes_keep_their_counts(given, tmp_path, monkeypatch):
    import sdimpute

    result = Study(tmp_path, ["sdimpute"]).impute(given, {"sdimpute": {"k": 2}})["sdimpute"]
    expected = given.data.X.toarray().astype(np.float32)
    expected[:, given.selected] = sdimpute.impute(given.data.X[:, given.selected], k=2)
    monkeypatch.setattr(inputs, "_BLOCK_ENTRIES", 200)
    cells, columns = np.array([39, 3, 3, 20]), np.arange(60)[::-1]
    np.testing.assert_allclose(result.values(columns, cells), expected[np.ix_(cells, columns)], rtol=1e-6)
    np.testing.assert_allclose(result.values(), expected[:, given.selected], rtol=1e-6)


def test_a_failed_method_is_left_out_with_its_reason(given, tmp_path):
    study = Study(tmp_path, ["sdimpute", "observed"])
    assert list(study.impute(given, {"sdimpute": {"threshold": 7}})) == ["observed"]
    assert isinstance(study.left_out["sdimpute"], Failed)
    assert "threshold" in str(study.left_out["sdimpute"])


@pytest.mark.slow
def test_magic_returns_counts_on_the_inputs_scale(given, tmp_path):
    values = Study(tmp_path, ["magic"]).impute(given)["magic"].values()
    ratios = values.sum(axis=1) / given.data.X[:, given.selected].sum(axis=1).A1
    assert (values > 0).mean() > 0.99 and 0.5 < ratios.min() <= ratios.max() <= 1.001


def _result_file(given, tmp_path, suffix):
    (folder := tmp_path / "external" / "DCA").mkdir(parents=True)
    return folder / f"{given.file_stem}.{suffix}"


@pytest.mark.parametrize("form", ["as exported", "shuffled", "cells in rows", "R names", "layer"])
def test_a_result_file_is_matched_to_the_exported_input_by_name(given, tmp_path, form):
    exported = pd.read_csv(export_input(given, tmp_path / "inputs", "csv"), index_col=0)
    result = exported + 0.25
    if form == "layer":
        data = anndata.read_h5ad(export_input(given, tmp_path / "inputs", "h5ad"))
        data.layers["denoised"] = result.T.to_numpy()
        data.write_h5ad(_result_file(given, tmp_path, "h5ad"))
    else:
        forms = {
            "as exported": result,
            "shuffled": result.iloc[::-1, ::-1],
            "cells in rows": result.T,
            "R names": result.rename(columns=lambda name: "X" + name.replace("-", ".")),
        }
        forms[form].to_csv(_result_file(given, tmp_path, "csv"))
    values = Study(tmp_path, ["DCA"]).impute(given)["DCA"].values()
    np.testing.assert_array_equal(values, given.data.X[:, given.selected].toarray() + 0.25)


def _save_matrices(given, tmp_path, suffix, main, **layers):
    """Each matrix is given as what it adds to the exported counts."""
    data = anndata.read_h5ad(export_input(given, tmp_path / "inputs", "h5ad"))
    counts = data.X.toarray()
    data = anndata.AnnData(
        counts + main, data.obs, data.var, layers={name: counts + more for name, more in layers.items()}
    )
    with warnings.catch_warnings(action="ignore"):  # anndata's notices about Zarr formats
        getattr(data, f"write_{suffix}")(_result_file(given, tmp_path, suffix))
    return counts


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.parametrize(
    ("main", "layers"),
    [(0, {"denoised": 0.5}), (0.5, {"original": 0}), (0, {"a": 0, "b": 0.5}), (1, {"log": 2, "imputed": 0.5})],
)
def test_the_result_is_the_matrix_that_differs_from_the_input(given, tmp_path, suffix, main, layers):
    counts = _save_matrices(given, tmp_path, suffix, main, **layers)
    result = Study(tmp_path, ["DCA"]).impute(given)["DCA"]
    np.testing.assert_array_equal(result.values(), counts + 0.5)
    np.testing.assert_array_equal(anndata.read_h5ad(result.path).layers["imputed"], counts + 0.5)


@pytest.mark.parametrize(
    ("main", "layers", "message"),
    [
        (0, {}, "values of its input"),
        (0, {"original": 0}, "values of its input"),
        (0.5, {"imputed": 0}, "values of its input"),
        (0.5, {"scaled": 1}, "in 'X', 'scaled'"),
    ],
)
def test_a_result_that_is_the_input_or_unclear_is_refused(given, tmp_path, main, layers, message):
    _save_matrices(given, tmp_path, "h5ad", main, **layers)
    with pytest.raises(InputError, match=message):
        Study(tmp_path, ["DCA"]).impute(given)


def test_the_cache_is_keyed_by_the_methods_code_and_libraries(given, tmp_path, monkeypatch):
    def folder():
        return Study(tmp_path, [])._plan("sdimpute", given, {})[0]

    monkeypatch.setattr(cache, "_ROOT", root := tmp_path / "source")
    for name in ("sdimpute/deep/kernel.py", "disc/network/model.py"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text("first")
    first = folder()
    (root / "disc/network/model.py").write_text("another method's")
    assert folder() == first
    (root / "sdimpute/deep/kernel.py").write_text("mended")
    assert (mended := folder()) != first
    (tmp_path / "scikit_learn-99.dist-info").mkdir()
    (tmp_path / "scikit_learn-99.dist-info/METADATA").write_text("Name: scikit-learn\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert folder() not in (first, mended)


def test_a_result_file_for_other_cells_is_refused_before_any_imputing(given, tmp_path, started):
    exported = pd.read_csv(export_input(given, tmp_path / "inputs", "csv"), index_col=0)
    exported.iloc[:, 1:].to_csv(_result_file(given, tmp_path, "csv"))
    study = Study(tmp_path, ["sdimpute", "DCA"])
    with pytest.raises(InputError, match=r"lacks 1 cells of the exported input: '0-cell'"):
        study.impute(given)
    assert not started
    assert study.impute(given.downsampled(0.9, 0), methods=["DCA"]) == {}
    assert "no result file" in str(study.left_out["DCA"])


def test_a_table_comes_back_as_it_was_and_holds_no_formula(tmp_path):
    table = Table("ds0.5")
    table.points("4a", "=cmd()", "MAE", group=["1", "NA", "-x"], value=[1.5, np.nan, -2])
    table.claim("5A", "sdimpute", "better, clustering", True, 'ARI "rose"')
    write_csv(table.frame("007"), path := tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_table(path), table.frame("007"))
    assert ",=cmd" not in path.read_text()


@pytest.mark.parametrize(
    ("method", "value", "profile", "expected"),
    [
        ("disc-paper", 1.005, PAPER, "reproduced"),
        ("observed", 0.995, PAPER, "input matches"),
        ("scImpute", 1.0, AUTHORS, "recomputed"),
        ("DISC features", 1.0, AUTHORS, "recomputed"),
        ("DISC", 0.9, AUTHORS, "differs"),
        ("scImpute", 1.0, PAPER, "matches"),
        ("disc", 1.005, PAPER, "matches"),
        ("magic", 1.0, PAPER, "matches"),
        ("disc", 0.9, PAPER, "better"),
        ("disc-paper", 0.9, PAPER, "differs"),
        ("sdimpute", 1.1, PAPER, "differs"),
        ("disc", np.nan, PAPER, "differs"),
        ("disc-paper", 1.0, STAND_IN, "stand-in data"),
        ("observed", 1.0, QUICK, "stand-in data"),
    ],
)
def test_verdicts(method, value, profile, expected):
    assert scores.verdict(method, value, 1.0, Tolerance(0.01, "", "lower"), profile) == expected


def test_figures_are_found_by_supplement_and_panel():
    assert [figure.name for figure in find_figures(["DISC-s4", "disc_4b", "disc-S14"])] == ["disc-4", "disc-s13"]
    with pytest.raises(InputError, match="no figure 'disc-99'"):
        find_figures(["disc-99"])


def test_every_figure_of_both_papers_is_declared():
    declared = {(figure.paper, number) for figure in all_figures() for number in figure.numbers}
    for paper, last, last_supplement in (("DISC", 7, 14), ("SDImpute", 6, 33)):
        numbers = [*map(str, range(1, last + 1)), *(f"S{number}" for number in range(2, last_supplement + 1))]
        assert {(paper, number) for number in numbers} <= declared


def test_the_page_escapes_all_text(tmp_path):
    name = '<script>"x"</script>'
    body = [page.table(pd.DataFrame({name: [name]})), page.folded(name, ""), page.contents({name: name})]
    page.write_page(tmp_path / "page.html", name, [*body, page.element("h2", name, name)])
    assert "<script" not in (tmp_path / "page.html").read_text()
