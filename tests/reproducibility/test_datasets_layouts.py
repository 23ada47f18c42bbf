"""Each paper's data set, loaded through its real manifest from small files in the published layout."""

import gzip
import io
import struct
import tarfile

import h5py
import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy import sparse
from scipy.io import mmwrite, savemat

from disc.io import InputError
from reproducibility.datasets import load_bulk, load_dataset, missing_files, steps
from reproducibility.datasets.manifests import all_manifests

GENES = [f"G{number}" for number in range(600)]
BARCODES = [f"AAACCTG{first}{second}" for first in "AC" for second in "ACG"]


@pytest.fixture(autouse=True)
def _any_size(monkeypatch):
    monkeypatch.setattr(steps, "expect", lambda *_, **__: None)


def counts_with(detected, genes=600):
    """Cells x genes; each cell has counts from 1 to 9 in its first `detected` genes."""
    values = np.random.default_rng(0).integers(1, 10, (len(detected), genes))
    return values * (np.arange(genes) < np.array(detected)[:, None])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def table(values, cells, genes, sep=",", corner=None):
    """Genes in rows. Without a `corner`, the header is one field short, as R writes it."""
    return pd.DataFrame(values.T, genes, cells).to_csv(sep=sep, index_label=False if corner is None else corner)


def tar(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def tenx_files(folder, values, genes=GENES):
    mmwrite(matrix := io.BytesIO(), sparse.coo_matrix(values.T))
    return {
        f"{folder}/matrix.mtx": matrix.getvalue(),
        f"{folder}/genes.tsv": "".join(f"ENSG{at:011}\t{gene}\n" for at, gene in enumerate(genes)).encode(),
        f"{folder}/barcodes.tsv": "".join(f"{name}-1\n" for name in BARCODES[: len(values)]).encode(),
    }


def write_tenx_hdf5(path, values):
    stored, genes = sparse.csr_matrix(values), [f"Gm{1000 + at}" for at in range(values.shape[1])]
    with h5py.File(path, "w") as file:
        group = file.create_group("mm10")
        group.update(data=stored.data, indices=stored.indices, indptr=stored.indptr, shape=values.shape[::-1])
        group.update(barcodes=np.bytes_(BARCODES[: len(values)]), genes=np.bytes_(genes), gene_names=np.bytes_(genes))


def write_loom(path, values, genes, **columns):
    with h5py.File(path, "w") as file:
        file["matrix"], file["row_attrs/Gene"] = values.T, np.bytes_(genes)
        for name, column in columns.items():
            file[f"col_attrs/{name}"] = np.bytes_(column)


def gtf(*genes):
    lines = ["#!genome-build GRCh37.p13"]
    for identifier, symbol, length in genes:
        about = f'gene_id "{identifier}"; gene_version "4"; gene_name "{symbol}"; gene_source "ensembl";'
        lines += [
            f"1\tensembl\t{kind}\t101\t{end}\t.\t+\t.\t{about}"
            for kind, end in (("gene", 100 + length), ("exon", 9999))
        ]
    return "\n".join(lines) + "\n"


def r_object(value, **attributes):
    """R's serialisation of a list (a tuple here), of text, of numbers, or of an S4 object (None)."""

    def numbers(*integers):
        return struct.pack(f">{len(integers)}i", *integers)

    def text(string):
        return numbers(9 | 64 << 12, len(string)) + string.encode()

    if value is None:
        kind, body = 25 | 16 << 12, b""
    elif isinstance(value, tuple):
        kind, body = 19, numbers(len(value)) + b"".join(map(r_object, value))
    elif isinstance(value[0], str):
        kind, body = 16, numbers(len(value)) + b"".join(map(text, value))
    else:
        kind, dtype = (14, ">f8") if isinstance(value[0], float) else (13, ">i4")
        body = numbers(len(value)) + np.asarray(value, dtype).tobytes()
    pairs = b"".join(numbers(2 | 1 << 10, 1) + text(name) + r_object(part) for name, part in attributes.items())
    flags = kind | ("class" in attributes) << 8 | bool(attributes) << 9
    return numbers(flags) + body + (pairs + numbers(254) if pairs else b"")


def write_rds(path, value, **attributes):
    path.write_bytes(gzip.compress(b"X\n" + struct.pack(">3i", 2, 0x30600, 0x20300) + r_object(value, **attributes)))


def types_of(data):
    return [None if pd.isna(name) else name for name in data.obs["cell_type"]]


def assert_cells(dataset, values):
    assert isinstance(dataset.cells.X, sparse.csr_matrix)
    np.testing.assert_allclose(dataset.cells.X.toarray(), values, rtol=1e-5)


def test_melanoma_skips_the_first_line_and_keeps_missing_fish_values(tmp_path):
    values = counts_with([1, 1, 1, 1], 20)
    values[:, 0] = 499, 500, 20_000, 20_001
    first_line = " ".join(f"run{number // 2}" for number in range(4))
    write(tmp_path / "GSE99330_dropseqHumanDge.txt.gz", f"{first_line}\n{table(values, BARCODES[:4], GENES[:20], ' ')}")
    write(tmp_path / "fishSubset.txt", '"EGFR" "GAPDH"\n"1" 3 NA\n"2" 0 41\n')
    dataset = load_dataset("MELANOMA", tmp_path)
    assert_cells(dataset, values[1:3])
    assert dataset.cells.obs_names.tolist() == BARCODES[1:3]
    assert types_of(dataset.cells) == [None, None]
    expected = pd.DataFrame({"EGFR": [3.0, 0], "GAPDH": [np.nan, 41]}, ["1", "2"])
    pd.testing.assert_frame_equal(dataset.fish, expected, check_index_type=False, check_column_type=False)


def test_sscortex_keeps_its_tissue_and_the_cortical_fish_cells(tmp_path):
    values, fish = counts_with([500, 499, 600, 5000, 5001], 5001), counts_with([2] * 5, 2)
    tissues = ["SScortex", "SScortex", "Ctx1.5", "SScortex", "SScortex"]
    write_loom(tmp_path / "L1_Cortex2.loom", values, ["Gad2"] * 5001, CellID=BARCODES[:5], Tissue=tissues)
    regions = ["Layer 4", "Hippocampus", "Ventricle", "Excluded", "Pia Layer 1"]
    fish_path = tmp_path / "osmFISH_SScortex_mouse_all_cells.loom"
    write_loom(fish_path, fish, ["Gad2", "Vip"], CellID=list("12345"), Region=regions)
    dataset = load_dataset("SSCORTEX", tmp_path)
    assert_cells(dataset, values[[0, 3]])
    assert dataset.cells.var_names[:3].tolist() == ["Gad2", "Gad2-1", "Gad2-2"]
    np.testing.assert_array_equal(dataset.fish[["Gad2", "Vip"]], fish[[0, 4]])


@pytest.fixture
def pbmc():
    values = counts_with([600, 600, 200, 600, 600])
    values[1, 0] = 1000
    return values[[0, 3, 4]], tenx_files("filtered_gene_bc_matrices/hg19", values, ["MT-CO1", *GENES[1:]])


@pytest.mark.parametrize("as_factor", [False, True])
def test_pbmc_archive_with_the_authors_labels(tmp_path, pbmc, as_factor):
    write(tmp_path / "PBMC" / "pbmc3k_filtered_gene_bc_matrices.tar.gz", tar(pbmc[1]))
    unlabelled = load_dataset("PBMC", tmp_path)
    assert types_of(unlabelled.cells) == [None] * 3
    assert "cell_type.rds is missing" in unlabelled.note
    path, names = tmp_path / "cell_type.rds", [BARCODES[4], BARCODES[0], BARCODES[3]]
    if as_factor:
        write_rds(path, [2, 1, 1], levels=["B", "NK"], names=names, **{"class": ["factor"]})
    else:
        write_rds(path, ["NK", "B", "B"], names=names)
    dataset = load_dataset("PBMC", tmp_path)
    assert_cells(dataset, pbmc[0])
    assert (types_of(dataset.cells), dataset.note) == (["B", "B", "NK"], "")
    assert list(dataset.checksums) == ["pbmc3k_filtered_gene_bc_matrices.tar.gz", "cell_type.rds"]


@pytest.mark.parametrize("top", [".", "PBMC", "pbmc3k_filtered_gene_bc_matrices"])
def test_an_unpacked_archive_serves(tmp_path, pbmc, top):
    for name, content in pbmc[1].items():
        assert missing_files("PBMC", tmp_path) == ["pbmc3k_filtered_gene_bc_matrices.tar.gz"]
        write(tmp_path / top / name, content)
    dataset = load_dataset("PBMC", tmp_path)
    assert_cells(dataset, pbmc[0])
    assert len(dataset.checksums) == 3


def test_only_the_named_members_leave_an_archive(tmp_path, pbmc):
    members = {f"./{name}": content for name, content in pbmc[1].items()} | {str(tmp_path / "stray"): b"x"}
    write(path := tmp_path / "pbmc3k_filtered_gene_bc_matrices.tar.gz", tar(members))
    assert_cells(load_dataset("PBMC", tmp_path), pbmc[0])
    assert list(tmp_path.iterdir()) == [path]


def test_faulty_archives_and_labels_are_named(tmp_path, pbmc):
    write(path := tmp_path / "pbmc3k_filtered_gene_bc_matrices.tar.gz", tar(pbmc[1]))
    write_rds(tmp_path / "cell_type.rds", ["B"], names=["r1_GGCCGCAGTCCG"])
    with pytest.raises(InputError, match=r"cell_type\.rds names none of the cells"):
        load_dataset("PBMC", tmp_path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"tar\.gz is damaged"):
        load_dataset("PBMC", tmp_path)
    write(path, tar(dict(list(pbmc[1].items())[:2])))
    with pytest.raises(InputError, match=r"lacks filtered_gene_bc_matrices/hg19/barcodes\.tsv"):
        load_dataset("PBMC", tmp_path)


def test_pbmc_30_finds_the_labels_in_pbmcs_folder(tmp_path):
    write_loom(tmp_path / "Observed.loom", values := counts_with([3, 4], 5), GENES[:5], CellID=BARCODES[:2])
    (tmp_path / "PBMC").mkdir()
    write_rds(tmp_path / "PBMC" / "cell_type.rds", ["NK", "B"], names=BARCODES[:2])
    dataset = load_dataset("PBMC-30", tmp_path)
    assert_cells(dataset, values)
    assert types_of(dataset.cells) == ["NK", "B"]


def test_cbmc_keeps_human_cells_and_genes(tmp_path):
    values = np.array([[0, 50, 41, 9], [0, 45, 45, 10], [1, 1, 0, 90]])
    genes = ["ERCC_ERCC-00104", "HUMAN_A1BG", "HUMAN_CD14", "MOUSE_Actb"]
    write(tmp_path / "GSE100866_CBMC_8K_13AB_10X-RNA_umi.csv.gz", table(values, BARCODES[:3], genes, corner=""))
    dataset = load_dataset("CBMC", tmp_path)
    assert_cells(dataset, [[50, 41]])
    assert dataset.cells.var_names.tolist() == ["A1BG", "CD14"]


@pytest.mark.parametrize("packed", [True, False])
def test_jurkat_and_293t_with_rsem_bulk(tmp_path, packed):
    lines = {"jurkat": counts_with([600, 499, 550]), "293t": counts_with([500, 580])}
    archives = {
        f"{line}_filtered_gene_bc_matrices.tar.gz": tenx_files("filtered_matrices_mex/hg19", values)
        for line, values in lines.items()
    }
    archives["GSE129240_RAW.tar"] = {
        name: gzip.compress(
            b"gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n"
            + "".join(
                f"ENSG{gene}.7\tENST1,ENST2\t900\t700\t{gene}{at}.5\t1\t0.{gene}\n" for gene in range(1, 5)
            ).encode()
        )
        for at, name in enumerate(all_manifests()["JURKAT_293T"].files[2].holds)
    }
    for archive, members in archives.items():
        if packed:
            write(tmp_path / archive, tar(members))
        for name, content in {} if packed else members.items():
            (path := tmp_path / archive.split(".")[0] / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    write(tmp_path / "Homo_sapiens.GRCh38.100.gtf.gz", gtf(("ENSG1", "A", 5), ("ENSG2", "B", 5), ("ENSG3", "A", 5)))
    dataset = load_dataset("JURKAT_293T", tmp_path)
    assert_cells(dataset, np.vstack([lines["jurkat"][[0, 2]], lines["293t"]]))
    assert types_of(dataset.cells) == ["Jurkat", "Jurkat", "293T", "293T"]
    assert dataset.cells.obs_names.is_unique
    assert types_of(dataset.bulk) == ["293T", "293T", "Jurkat", "Jurkat"]
    assert dataset.bulk.to_df().to_dict("list") == {"B": [20.5, 21.5, 22.5, 23.5], "A": [30.5, 31.5, 32.5, 33.5]}
    assert dataset.bulk.layers["fpkm"].tolist() == [[0.2, 0.3]] * 4


def test_five_lines_take_the_listed_cells_and_symbols(tmp_path):
    values, cells = counts_with([3] * 3, 3), [f"Lib90_0000{number}" for number in range(3)]
    write(
        tmp_path / "GSM3618014_gene_count.csv.gz", table(values, cells, ["ENSG1", "ENSG2", "ENSG3"], corner="gene_id")
    )
    listed = '"unaligned","cell_line"\n"Lib90_00002",5,"H838"\n"Lib90_00000",7,"A549"\n'
    write(tmp_path / "sc_10x_5cl.metadata.csv.gz", listed)
    write(tmp_path / "Homo_sapiens.GRCh37.87.gtf.gz", gtf(("ENSG1", "A", 5), ("ENSG3", "A", 5)))
    samples = [f"RSCE_{number}_BC2CTUACXX_AGTTCC_L006_R1.bam" for number in (10, 2, 20)]
    bulk = table(values, samples, [1, 2, 9], "\t", "Entrez Gene IDs").replace("\n", "\r\n")
    write(tmp_path / "GSE86337_reverse.stranded.unfiltered.count.matrix.txt.gz", bulk)
    info = '#tax_id\tGeneID\tSymbol\tdescription\n9606\t1\tA1BG\t"half quoted\n9606\t9\tNAT1\t-\n'
    write(tmp_path / "annotation" / "Homo_sapiens.gene_info.gz", info)
    dataset = load_dataset("10X_5CL", tmp_path)
    assert_cells(dataset, values[[0, 2]])
    assert (types_of(dataset.cells), dataset.cells.var_names.tolist()) == (["A549", "H838"], ["A", "ENSG2", "A-1"])
    assert (types_of(dataset.bulk), dataset.bulk.var_names.tolist()) == (["HCC827", "A549", "H838"], ["A1BG", "NAT1"])
    np.testing.assert_array_equal(dataset.bulk.X, values[:, [0, 2]])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_bone_marrow_from_an_r_matrix_with_gene_lengths(tmp_path, is_sparse):
    values, path = counts_with([600, 499, 500]), tmp_path / "MantonBM6_count.rds"
    names, stored = ([f"ENSG{at}:{gene}" for at, gene in enumerate(GENES)], BARCODES[:3]), sparse.csr_matrix(values)
    if is_sparse:
        slots = {"i": stored.indices, "p": stored.indptr, "Dim": [600, 3], "Dimnames": names, "class": ["dgCMatrix"]}
        write_rds(path, None, x=stored.data.astype(float), **slots)
    else:
        write_rds(path, values.ravel().astype(float), dim=[600, 3], dimnames=names)
    bulk = table(values[:, :3], ["5852-HSC", "SU048-rHSC", "1022-CD4Tcell"], GENES[:3], "\t", "X_TranscriptID")
    write(tmp_path / "GSE74246_RNAseq_All_Counts.txt.gz", bulk)
    assert load_bulk("BONE_MARROW", tmp_path).var.columns.empty
    write(tmp_path / "Homo_sapiens.GRCh37.87.gtf", gtf(("ENSG1", "G0", 50), ("ENSG2", "G0", 70), ("ENSG3", "G2", 9)))
    dataset = load_dataset("BONE_MARROW", tmp_path)
    assert_cells(dataset, values[[0, 2]])
    assert dataset.cells.var_names.tolist() == GENES
    assert (types_of(dataset.bulk), dataset.bulk.var["length"].to_dict()) == (["HSC", "CD4Tcell"], {"G0": 70, "G2": 9})


def test_retina_joins_clusters_into_types(tmp_path):
    values, cells = counts_with([2] * 5, 3), [f"r1_{barcode}" for barcode in BARCODES[:5]]
    write(
        tmp_path / "GSE63472_P14Retina_merged_digital_expression.txt.gz", table(values, cells, GENES[:3], "\t", "gene")
    )
    assert types_of(load_dataset("RETINA", tmp_path).cells) == [None] * 5
    clusters = "".join(f"{cells[at]} \t{cluster}\r\n" for at, cluster in ((4, 39), (0, 3), (1, 23), (3, 24)))
    write(tmp_path / "retina_clusteridentities.txt", clusters)
    dataset = load_dataset("RETINA", tmp_path)
    assert_cells(dataset, values)
    assert (types_of(dataset.cells), dataset.min_cells) == (["Amacrine", "Amacrine", None, "Rod", "Microglia"], 49)


def test_split_seq_from_matlab(tmp_path):
    values = counts_with([1, 2, 3, 3], 3)
    fields = {
        "DGE": sparse.csc_matrix(values.astype(float)),
        "genes": np.array(["Mbp    ", "Dlx6os1", "Fn1    "]),
        "barcodes": np.arange(4)[None],
        "sample_type": np.array(["p2_brain "] * 4),
        "cluster_assignment": np.array(["4 Medium Spiny", "54 Unresolved ", "55 Oligo MFOL2", "65 SMC        "]),
    }
    savemat(stored := io.BytesIO(), fields)
    write(tmp_path / "GSM3017261_150000_CNS_nuclei.mat.gz", stored.getvalue())
    dataset = load_dataset("BRAIN_SPLiT", tmp_path)
    assert_cells(dataset, values)
    assert dataset.cells.var_names.tolist() == ["Mbp", "Dlx6os1", "Fn1"]
    assert types_of(dataset.cells) == ["Striatum", None, "Oligo", "VLMC"]
    assert dataset.cells.obs["cluster"].tolist() == [4, 54, 55, 65]
    assert dataset.cells.obs["class"].tolist() == ["neurons", "neurons", "non-neurons", "non-neurons"]


def test_the_two_brains_of_10x(tmp_path):
    values = counts_with([499, 500, 5000, 5001], 5001)
    write_tenx_hdf5(tmp_path / "1M_neurons_filtered_gene_bc_matrices_h5.h5", values)
    assert_cells(load_dataset("BRAIN_1.3M", tmp_path), values[1:3])
    archive = tar(tenx_files("filtered_gene_bc_matrices/mm10", values[:2, :600]))
    write(tmp_path / "neuron_9k_filtered_gene_bc_matrices.tar.gz", archive)
    assert_cells(load_dataset("Brain 9k", tmp_path), values[:2, :600])
    write_tenx_hdf5(tmp_path / "neuron_9k_filtered_gene_bc_matrices_h5.h5", values)
    assert_cells(load_dataset("Brain 9k", tmp_path), values)


def test_trapnell_orders_the_hours_and_can_do_without_bulk(tmp_path):
    values, genes = counts_with([3] * 3, 3) * 10.25, [f"ENSG0000000000{number}.10" for number in range(3)]
    write(
        tmp_path / "GSE52529_fpkm_matrix.txt.gz", table(values, ["T72_CT_A01", "T0_CT_A01", "T24_CT_B02"], genes, "\t")
    )
    assert load_dataset("Trapnell", tmp_path).bulk is None
    write(tmp_path / "GSE52529_truseq_fpkm_matrix.txt.gz", table(values, ["T0_0", "T0_1", "T24_0"], genes, "\t"))
    dataset = load_dataset("Trapnell", tmp_path)
    assert_cells(dataset, values)
    assert dataset.cells.obs["cell_type"].sort_values().tolist() == ["T0", "T24", "T72"]
    assert (dataset.cells.obs["cell_type"].cat.ordered, types_of(dataset.bulk)) == (True, ["T0", "T0", "T24"])
    np.testing.assert_array_equal(dataset.bulk.layers["fpkm"], values)


def test_camp_is_made_linear(tmp_path):
    values = counts_with([40, 50, 60, 60], 60) * 12.5
    logs = pd.DataFrame(np.log2(values + 1), [f"A{number}_x" for number in range(4)], GENES[:60])
    logs.insert(0, "experiment", ["mh2", "he1", "he2", "ipsc"])
    write(tmp_path / "GSE81252_data.cast.log2.lineage.csv.gz", logs.to_csv(index_label="cell_name"))
    dataset = load_dataset("Camp", tmp_path)
    assert_cells(dataset, values)
    assert types_of(dataset.cells) == ["MH", "HE", "HE", "iPS"]
    assert dataset.cells.obs["cell_type"].cat.categories.tolist() == ["iPS", "HE", "MH"]


def test_romanov_from_a_spreadsheet(tmp_path):
    def save(values):
        sheet = (book := Workbook()).active
        sheet.append(["cellID", "1772058147_F02", "1772096158_E08"])
        sheet.append(["level1 class", "oligos", "neurons"])
        for row in range(10):
            sheet.append([f"property {row}", -1, None])
        for gene, row in zip(GENES, values.T.tolist(), strict=False):
            sheet.append([gene, *row])
        book.save(stored := io.BytesIO())
        write(tmp_path / "GSE74672_expressed_mols_with_classes.xlsx.gz", stored.getvalue())

    save(values := counts_with([150, 90], 150))
    dataset = load_dataset("Romanov", tmp_path)
    assert_cells(dataset, values)
    assert (types_of(dataset.cells), dataset.cells.var_names.tolist()) == (["oligos", "neurons"], GENES[:150])
    save(np.array([[1, None], [2, 3]]))
    with pytest.raises(InputError, match="1 NaN value"):
        load_dataset("Romanov", tmp_path)


@pytest.mark.parametrize(
    ("name", "stem", "cells", "samples", "types"),
    [
        ("Chu Cell Type", "cell_type", ["H1_Exp1.001", "DEC_Batch1.002"], ["H1_rep1", "DEC_rep2"], ["H1", "DEC"]),
        (
            "Chu Time Course",
            "time_course",
            ["H9.00hb4s_001", "H9.96h_002"],
            ["H9_96h_rep1", "H9_96h_rep2"],
            ["0h", "96h"],
        ),
    ],
)
def test_chu_names_cells_and_bulk_alike(tmp_path, name, stem, cells, samples, types):
    values = counts_with([3, 2], 3) * 100.25
    write(tmp_path / f"GSE75748_sc_{stem}_ec.csv.gz", table(values, cells, GENES[:3], corner=""))
    write(tmp_path / name / f"GSE75748_bulk_{stem}_ec.csv", table(2 * values, samples, GENES[:3], corner=""))
    dataset = load_dataset(name, tmp_path)
    assert_cells(dataset, values)
    assert (types_of(dataset.cells), types_of(dataset.bulk)[1]) == (types, types[1])
    np.testing.assert_array_equal(dataset.bulk.X, 2 * values)
