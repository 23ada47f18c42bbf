"""A MkDocs hook that puts the README, the changelog and the licence on the site."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

PLACES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "LICENSE.txt"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, place in PLACES.items():
        text = Path(config.config_file_path).with_name(name).read_text(encoding="utf-8")
        for old, new in {"docs/": "", **PLACES}.items():
            text = text.replace(f"]({old}", f"]({new}")
        files.append(File.generated(config, place, content=text))
    return files
