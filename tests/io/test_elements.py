import anndata.io
import h5py

from disc.io.axis import Names
from disc.io.writers.elements import write_table


def test_anndata_is_never_given_a_half_described_table(tmp_path, monkeypatch):
    """Release 0.13.5 reads the index and the column order of any table that it writes into."""
    write = anndata.io.write_elem

    def strict(group, key, value):
        assert "encoding-type" not in group.attrs or {"_index", "column-order"} <= set(group.attrs)
        write(group, key, value)

    monkeypatch.setattr(anndata.io, "write_elem", strict)
    with h5py.File(tmp_path / "table.h5", "w") as file:
        write_table(file, "obs", Names(["a", "b"]), [("total", [1, 2])])
        assert anndata.io.read_elem(file["obs"]).to_dict() == {"total": {"a": 1, "b": 2}}
