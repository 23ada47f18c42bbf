"""The peers' own environments, which micromamba builds from the manifests in `data_manifests/environments`."""

import hashlib
import json
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from filelock import FileLock

from disc.io import InputError
from reproducibility.errors import Failed, NotRun
from reproducibility.processes import last_line

logger = logging.getLogger(__name__)

MANIFESTS = resources.files("data_manifests") / "environments"
_USERS_LIBRARIES = ("PYTHON", "R_", "KERAS_", "MPL")  # how the variables start that would bring them into a peer


@dataclass(frozen=True)
class Environment:
    name: str  # of its manifest and its runner
    root: Path  # holds all environments

    @property
    def folder(self) -> Path:
        """Other pins give another folder, so an outdated environment is never used."""
        digest = hashlib.sha256(json.dumps(pins(self.name), sort_keys=True).encode()).hexdigest()
        return self.root.absolute() / f"{self.name}-{digest[:8]}"

    @property
    def is_ready(self) -> bool:
        return (self.folder / "ready").exists()

    def require(self, method: str) -> None:
        if not self.is_ready:
            raise NotRun(f"it has no environment in {self.root}: python -m reproducibility fetch --methods {method}")

    def program(self, name: str) -> Path:
        return self.folder / "prefix" / "bin" / name

    def variables(self, home: Path) -> dict[str, str]:
        """For a process in the environment. Whatever it keeps in a user's home or temporary folder goes to `home`."""
        path = os.pathsep.join([str(self.program("")), *os.get_exec_path()])
        return _without_users_libraries() | {"PATH": path, "HOME": str(home), "TMPDIR": str(home)}

    def build(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        prefix, manifest, log = (self.folder / name for name in ("prefix", "environment.yml", "build.log"))
        # One build at a time, as they share their downloads.
        with FileLock(self.root / ".lock"):
            if self.is_ready:
                return
            shutil.rmtree(prefix, ignore_errors=True)  # of a build that was stopped
            manifest.write_bytes((MANIFESTS / f"{self.name}.yml").read_bytes())  # micromamba writes beside it
            downloads = self.root.absolute() / ".downloads"
            command = [_find_micromamba(), "create", "--yes", "--override-channels", "--channel", "conda-forge"]
            command += ["--root-prefix", str(downloads), "--prefix", str(prefix), "--file", str(manifest)]
            variables = _without_users_libraries() | {
                "CONDA_PKGS_DIRS": str(downloads / "pkgs"),
                "XDG_CACHE_HOME": str(downloads / "cache"),
                "PIP_NO_DEPS": "1",  # a manifest lists all; old packages ask for some that no longer install
                "PYTHONNOUSERSITE": "1",
                "PIP_USER": "false",
                "PIP_REQUIRE_VIRTUALENV": "false",
            }
            with log.open("wb") as output:
                done = subprocess.run(command, env=variables, stdout=output, stderr=output)
            if done.returncode:
                raise Failed(f"{last_line(log)} (all messages are in {log})")
            (self.folder / "ready").touch()


def pins(name: str) -> dict[str, str]:
    """The version of each package in an environment's manifest."""
    return dict(re.findall(r"^ *- ([\w.-]+)==(\S+)", (MANIFESTS / f"{name}.yml").read_text("utf-8"), re.MULTILINE))


def check_buildable(environments: Iterable[Environment]) -> None:
    for environment in (one for one in environments if not one.is_ready):
        _find_micromamba()
        if "r-base" in pins(environment.name) and " " in str(root := environment.root.absolute()):
            raise InputError(f"R cannot run from {root}, whose path has a space; choose another --env-dir")


def build_environments(environments: Mapping[str, Environment]) -> None:
    """By the names of their methods. All are tried; then one error lists those that failed."""
    failures = []
    for method, environment in environments.items():
        try:
            if not environment.is_ready:
                logger.info("Building the environment of %s in %s", method, environment.folder)
                environment.build()
            logger.info("%s is ready", method)
        except Failed as reason:
            failures.append(f"{method}: {reason}")
    if failures:
        raise ChildProcessError(f"these environments were not built. {'; '.join(failures)}")


def _find_micromamba() -> str:
    # Its installer often leaves it off the PATH, and names it in MAMBA_EXE.
    if found := shutil.which("micromamba") or shutil.which(os.environ.get("MAMBA_EXE", "")):
        return found
    raise InputError(
        "the peers' environments are built by micromamba, which is not on the PATH; get it from "
        "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    )


def _without_users_libraries() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(_USERS_LIBRARIES)}
