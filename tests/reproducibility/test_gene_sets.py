import pytest
from scipy import stats

from disc.io import InputError
from reproducibility.analyses.gene_sets import enrichment, read_gene_sets, restricted


@pytest.mark.parametrize(
    "text",
    [
        "binding, of DNA\tGO:1\tA\tB\nkinase\t\tB\tC\tD\nempty\tGO:3\n",
        '\ufeff"binding, of DNA"\tGO:1\tA\tB \t\r\n\t\t\t\t\r\nkinase\t\tB\tC\tD\r\n\r\n',
    ],
)
def test_a_gmt_file_is_read_also_as_a_spreadsheet_saves_it(tmp_path, text):
    (path := tmp_path / "sets.gmt").write_bytes(text.encode())
    assert read_gene_sets(path) == {"binding, of DNA": {"A", "B"}, "kinase": {"B", "C", "D"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t\tA\nb,GO:2,A,B\n", "line 2: expected a name"),
        ("a\t\tA\na\t\tB\n", "line 2: the gene set 'a' is there twice"),
        ("a\tA B C\n", "holds no genes"),
        ("", "holds no genes"),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    (path := tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_gene_sets(path)


def test_enrichment_is_fishers_test_among_the_measured_genes_of_all_sets():
    sets = {"late": frozenset("FGHIJKLMNOPQRST"), "early": frozenset("ABCDEFZ"), "small": frozenset("UVWXZ")}
    p = enrichment(restricted(sets, "ABCDEFGHIJKLMNOPQRSTUVWXY"), "ABCDGUY")
    assert list(p.index) == ["early", "late"]
    assert p["early"] == pytest.approx(stats.fisher_exact([[4, 1], [2, 13]], alternative="greater").pvalue)
    assert p["late"] == pytest.approx(stats.fisher_exact([[1, 4], [14, 1]], alternative="greater").pvalue)
    assert enrichment(sets, []).tolist() == [1, 1, 1]
