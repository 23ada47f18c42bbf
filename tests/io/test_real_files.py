"""Files written by the real tools, against the table of outcomes that comes with them."""

import csv

import numpy as np
import pytest

from disc.io import InputError, open_counts

# The option that settles each ambiguous file, by the words with which the refusal must offer it.
ANSWERS = {
    "--layer counts": {"layer": "counts"},
    "--cells-in-rows": {"cells_in_rows": True},
    "--genome": {"genome": "hg19_chr21"},
}
CAUSES = {
    "anndata_v0.11.4.h5ad": "no X",
    "anndata_v0.5.0_pbmc68k_reduced.h5ad": "negative.*scaled",
    "cellxgene_nan.h5ad": "2,556 NaN",
    "scvelo_pancreas_50obs_preprocessed.h5ad": "log-normalised",
    "loompy_test.loom": "every value .* is zero",
}


def expected_rows(shared, outcome):
    with (shared / "formats" / "expected.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["outcome"] == outcome]
    assert rows
    return [(shared / "formats" / row["path"], row) for row in rows]


def assert_as_expected(counts, row):
    total = sum(block.data.sum(dtype=np.float64) for block in counts.blocks())
    found = (*counts.shape, total, counts.cell_names[0], counts.gene_names[0])
    total = pytest.approx(float(row["total"]), abs=0.01)
    assert found == (int(row["cells"]), int(row["genes"]), total, row["first_cell"], row["first_gene"]), row


def test_plain_files_are_read(shared):
    for path, row in expected_rows(shared, "read"):
        assert_as_expected(open_counts(path), row)


def test_ambiguous_files_are_right_or_name_the_option(shared):
    for path, row in expected_rows(shared, "ask"):
        try:
            counts = open_counts(path)
        except InputError as error:
            (options,) = (options for words, options in ANSWERS.items() if words in str(error))
            counts = open_counts(path, **options)
        assert_as_expected(counts, row)


def test_unfit_files_are_refused_with_the_cause(shared):
    for path, _ in expected_rows(shared, "refuse"):
        with pytest.raises(InputError, match=CAUSES.get(path.name)):
            open_counts(path)
