"""Label files, gene lists and the names beside a matrix share one reader, and so their forms."""

import gzip

import numpy as np
import pandas as pd
import pytest

from disc.io import InputError, open_counts
from disc.io.text import read_small_table
from disc.run.labels import read_label_file, write_label_file
from disc.run.selection import select_genes

NAMES = ["Actb", "a b", "Ids"]


@pytest.mark.parametrize("known", [(), NAMES])
@pytest.mark.parametrize(
    "text",
    [
        "Actb\na b\nIds\n",
        "\ufeff# by hand\r\n\r\nActb\r\na b\r\nIds",
        "Run 3\ngene_name\nActb\na b\nIds\n",
        "0\nActb\na b\nIds\n",
        ",0\n0,Actb\n4,a b\n9,Ids\n",
        '"x"\n"1" "Actb"\n"2" "a b"\n"3" "Ids"\n',
        ";symbol\n;Actb\n;;\n;a b\n;Ids\n",
    ],
)
def test_forms_of_a_list(text, known, tmp_path):
    (path := tmp_path / "list.txt").write_bytes(text.encode())
    assert list(read_small_table(path, known)[1]) == [[name] for name in NAMES]


def test_a_known_name_is_no_heading_or_comment(tmp_path):
    (path := tmp_path / "list.txt").write_text("X\n#7\nname\nb\n")
    assert list(read_small_table(path, ["X", "#7"])[1]) == [["X"], ["#7"], ["name"], ["b"]]


def test_genes_from_a_table_of_markers(tmp_path):
    counts = open_counts(pd.DataFrame(np.ones((2, 3)), columns=NAMES))
    (path := tmp_path / "markers.csv").write_text(",p_val,cluster,gene\nIds,0.01,0,Ids\nActb,0.02,1,Actb\n")
    assert select_genes(counts, path).tolist() == [2, 0]
    path.write_text("gene,why\nIds,high\nActbb,low\n")
    with pytest.raises(InputError, match="no gene 'Actbb' for"):
        select_genes(counts, path)


def test_labels_with_line_breaks_read_back(tmp_path):
    names, labels = pd.Index(["a\nb", "#c", "d"]), ["T\n\ncell", "B", "B"]
    write_label_file(tmp_path / "labels.csv", names, pd.Categorical(labels))
    assert read_label_file(tmp_path / "labels.csv", names[::-1]).tolist() == labels[::-1]


@pytest.mark.parametrize(
    ("content", "cause"), [(gzip.compress(b"a\nb\n")[:-9], "truncated"), (b"a\nb\n", "unpacked")], ids=["cut", "plain"]
)
def test_a_list_that_cannot_be_unpacked(content, cause, tmp_path):
    (tmp_path / "list.txt.gz").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_small_table(tmp_path / "list.txt.gz")
