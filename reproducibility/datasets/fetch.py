"""Download the files that data sets lack."""

import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from disc.io import InputError, atomic_path
from reproducibility.datasets.folder import Folder
from reproducibility.datasets.manifests import PAPERS, File, Manifest, all_manifests, find_manifest
from reproducibility.errors import NotRun, require

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 120


def fetch_datasets(names: Sequence[str], data_dir: Path) -> None:
    """`all` means both papers' data sets. Every file is tried; then one error lists those still missing."""
    manifests = {manifest.name: manifest for name in names for manifest in _named(name)}
    try:
        require("pooch", "reproduce")
    except NotRun as reason:
        raise InputError(str(reason)) from None
    failures: dict[File, str] = {}
    for manifest in manifests.values():
        folder = Folder(Path(data_dir), manifest.name)
        for file in folder.lacking(_wanted(manifest, folder)):
            if file not in failures and (problem := _try_download(file, folder.place(file))):
                failures[file] = f"{folder.directions(file)} [{problem}]"
        if not folder.lacking(_wanted(manifest, folder)):
            logger.info("%s is ready", manifest.name)
    if failures:
        raise OSError(f"these files are still missing. {'. '.join(failures.values())}")


def _named(name: str) -> list[Manifest]:
    if name.lower() == "all":
        return [manifest for manifest in all_manifests().values() if manifest.group in PAPERS]
    return [find_manifest(name)]


def _wanted(manifest: Manifest, folder: Folder) -> Iterator[File]:
    """Prepared files make the official ones needless, unless they hold only part of the data."""
    for recipes in manifest.parts.values():
        chosen = folder.choose(recipes)
        yield from (recipes[0] if chosen.note else chosen).files()


def _try_download(file: File, place: Path) -> str | None:
    """What went wrong, if anything."""
    import pooch

    if not file.url:
        return "no direct link is known"
    logger.info("Downloading %s", file.url)
    pooch.get_logger().setLevel(logging.WARNING)  # its own lines would name the draft
    try:
        with atomic_path(place) as draft:
            pooch.retrieve(file.url, file.sha256 or None, draft.name, draft.parent, downloader=_download)
    except (OSError, ValueError) as error:  # the errors of requests are OSErrors; a wrong checksum is a ValueError
        logger.warning("%s was not downloaded", file.name)
        return " ".join(str(error).split())[:300]
    return None


def _download(url: str, target: str, registry: Any) -> None:
    import pooch

    Path(target).unlink()  # pooch made it private; written afresh, it gets the user's usual permissions
    as_stored = {"Accept-Encoding": "identity"}  # or a .gz file may arrive unpacked
    download = pooch.HTTPDownloader(sys.stderr.isatty(), 2**20, timeout=_TIMEOUT_SECONDS, headers=as_stored)
    download(url, target, registry)
    with Path(target).open("rb") as stream:
        start = stream.read(1024).lstrip().lower()
    if not start or start.startswith((b"<!doctype html", b"<html")):
        raise ValueError(f"the server sent {'a web page' if start else 'nothing'} in place of the file")
