"""The snippets that a new user pastes first."""

import re

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disc.run import driver, seam
from disc.run.options import Options
from tests.pages import ROOT, as_python, run_python, snippets


@pytest.fixture
def cells():
    random = np.random.default_rng(0)
    own = np.arange(300) % 3 == np.arange(120)[:, None] % 3
    genes = ["IL7R", "MS4A1", "GNLY", "NKG7", "CD14", "LYZ", *(f"G{number}" for number in range(294))]
    counts = random.poisson(random.lognormal(0.5, 0.5, 300) * np.where(own, 4, 1))
    return anndata.AnnData(sparse.csr_matrix(counts), var=pd.DataFrame(index=genes))


@pytest.mark.slow
def test_the_readmes_ways_to_impute_work(tmp_path, cells):
    cells.write_h5ad(tmp_path / "counts.h5ad")
    lines = "".join(snippets("README.md", "sh")).splitlines()
    code = [as_python(line) for line in lines if re.match("python -m (disc|sdimpute|disc.posterior) ", line)]
    code += ["import anndata; adata = anndata.read_h5ad('counts.h5ad')\n", *snippets("README.md", "python")]
    run_python(tmp_path, "".join(code) + "assert {'disc', 'sdimpute', 'posterior'} <= set(adata.layers)")
    assert len(list(tmp_path.glob("out_*/result/imputation.h5ad"))) == 3


def test_links_between_the_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_method_of_the_architecture_page_works(cells):
    cells.obs["sample"] = ["a", "b"] * 60
    names = vars(seam) | {"np": np, "driver": driver, "Options": Options, "adata": cells}
    exec(snippets("docs/architecture.md", "python")[0], names)
    counts = cells.X[::2].toarray()
    np.testing.assert_allclose(cells.layers["means"][::2], np.where(counts > 0, counts, counts.mean(axis=0)), rtol=1e-6)
