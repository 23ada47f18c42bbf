"""`fetch` against a server on this machine; every manifest is replaced by one that points at it."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from disc.io import InputError
from reproducibility.datasets import fetch, fetch_datasets, load_dataset, manifests, missing_files
from reproducibility.datasets.manifests import File, Manifest, Recipe, Step

TABLE = b"gene,cell_1,cell_2\nACTB,1,2\nGAPDH,3,0\n"
CHECKSUM = hashlib.sha256(TABLE).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = {"/page.csv": b"\n<!DOCTYPE html><p>Sign in", "/empty.csv": b""}.get(self.path, TABLE)
        self.send_response(404 if self.path == "/gone.csv" else 200)
        self.send_header("Content-Length", str(len(body) + 100 * (self.path == "/cut.csv")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked = []
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def declare(server, monkeypatch):
    """`declare(name, ...)` adds a data set that is read from NAME.csv on the server."""
    known = {}
    for module in (manifests, fetch):
        monkeypatch.setattr(module, "all_manifests", lambda: known)

    def add(name, group="DISC", prepared_note=None, **about):
        file = replace(File(f"{name}.csv", name, f"http://127.0.0.1:{server.server_port}/{name}.csv"), **about)
        recipes = [Recipe((Step("read_matrix", file),))]
        if prepared_note is not None:
            recipes.append(Recipe((Step("read_matrix", File("prepared.csv", name)),), prepared_note))
        known[name] = Manifest(name, group, "", "", (file,), {"cells": tuple(recipes)})
        return file

    return add


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_download_is_loadable_and_made_once(tmp_path, server, declare):
    declare("small", sha256=CHECKSUM)
    assert missing_files("small", tmp_path) == ["small.csv"]
    for _ in range(2):
        fetch_datasets(["SMALL"], tmp_path)
    assert (server.asked, files_in(tmp_path)) == (["/small.csv"], ["small/small.csv"])
    dataset = load_dataset("small", tmp_path)
    assert (dataset.cells.X.toarray().tolist(), dataset.checksums) == ([[1, 3], [2, 0]], {"small.csv": CHECKSUM})
    (tmp_path / "usual").touch()
    assert (tmp_path / "small" / "small.csv").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_failures_leave_no_file_and_are_listed_at_the_end(tmp_path, declare):
    failing = {
        declare("gone"): "404",
        declare("changed", sha256="0" * 64): "does not match",
        declare("cut"): "IncompleteRead",
        declare("page"): "a web page",
        declare("empty"): "nothing",
        declare("manual", url="", page="https://example.org/study"): "no direct link",
    }
    declare("good")
    declare("extra", group="stand-in")
    with pytest.raises(OSError, match="still missing") as failure:
        fetch_datasets(["all"], tmp_path)
    assert files_in(tmp_path) == ["good/good.csv"]
    for (file, reason), said in zip(failing.items(), str(failure.value).split("]. "), strict=True):
        assert all(part in said for part in (file.url or file.page, str(tmp_path / file.owner / file.name), reason))


@pytest.mark.parametrize(("note", "asked"), [("", []), ("Only some of the cells.", ["/small.csv"])])
def test_a_prepared_file_spares_the_download_if_it_is_complete(tmp_path, server, declare, note, asked):
    declare("small", prepared_note=note)
    (tmp_path / "prepared.csv").write_bytes(TABLE)
    assert load_dataset("small", tmp_path).note == note
    fetch_datasets(["small"], tmp_path)
    assert (server.asked, load_dataset("small", tmp_path).note) == (asked, "")


def test_an_unknown_name_is_refused_before_any_download(tmp_path, server, declare):
    declare("small")
    with pytest.raises(InputError, match="no data set 'smal'"):
        fetch_datasets(["small", "smal"], tmp_path)
    assert not server.asked


def test_a_file_on_disk_with_another_checksum_is_read_with_a_warning(tmp_path, declare, caplog):
    declare("small", sha256="0" * 64)
    (tmp_path / "small.csv").write_bytes(TABLE)
    assert load_dataset("small", tmp_path).checksums == {"small.csv": CHECKSUM}
    assert "is not the known file" in caplog.text
