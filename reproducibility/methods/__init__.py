"""The methods that can be compared. Each adapter runs in a process of its own."""

from dataclasses import dataclass, field
from typing import Any

OBSERVED = "observed"
FULL_DEPTH = "full depth"  # no method: the counts before down-sampling, where a figure scores them


@dataclass(frozen=True)
class Method:
    name: str
    adapter: str  # a module of this package, or one of `ENVIRONMENTS`; figures give settings by this name
    published_as: str
    settings: dict[str, Any] = field(default_factory=dict)
    needs: tuple[str, str] | None = None  # a module, and the extra that installs it
    trains: bool = False  # takes the setting `training_cells`


METHODS = {
    method.name: method
    for method in [
        Method("disc", "disc", "DISC", trains=True),
        Method("disc-paper", "disc", "DISC", {"schedule": "paper"}, trains=True),
        Method("sdimpute", "sdimpute", "SDImpute"),
        Method("sdimpute-r", "sdimpute", "SDImpute", {"variant": "r-package"}),
        Method("magic", "magic", "MAGIC", needs=("magic", "magic")),
        Method("scvi", "scvi", "scVI", needs=("scvi", "scvi"), trains=True),
        Method("magic-paper", "magic_paper", "MAGIC", {"by_gene_totals": True}),
        Method("magic-1.5", "magic_paper", "MAGIC"),
        Method("scvi-paper", "scvi_paper", "scVI", {"corrupted": True}, trains=True),
        Method("scvi-0.3", "scvi_paper", "scVI", trains=True),
        Method("dca", "dca", "DCA", trains=True),
        Method("deepimpute", "deepimpute", "DeepImpute", trains=True),
        Method("scscope-paper", "scscope", "scScope", {"by_gene_totals": True}, trains=True),
        Method("scscope", "scscope", "scScope", trains=True),
        Method("saver", "saver", "SAVER"),
        Method("drimpute", "drimpute", "DrImpute"),
        Method("alra", "alra", "ALRA"),
        Method("gene-means", "gene_means", "gene-means"),
        Method("posterior", "posterior", "posterior", {"details": True}),
        Method("posterior-depth2", "posterior", "posterior-depth2", {"depth": 2}),
    ]
}

# The adapters that are a runner in `runners`, with an environment of their own in `data_manifests/environments`.
ENVIRONMENTS = ("magic_paper", "scvi_paper", "dca", "deepimpute", "scscope", "saver", "drimpute", "alra")
PEERS = tuple(name for name, method in METHODS.items() if method.adapter in ENVIRONMENTS)

# What a result depends on besides its adapter, NumPy and SciPy: packages of ours, and libraries by their name on PyPI.
_SHARED = ("disc.io", "disc.run")
OUR_CODE = {
    "disc": ("disc",),
    "sdimpute": ("sdimpute", *_SHARED),
    "posterior": ("disc.posterior", *_SHARED),
}
LIBRARIES = {
    "disc": ("keras", "tensorflow", "tensorflow-cpu", "jax", "jaxlib"),
    "sdimpute": ("scikit-learn",),
    "magic": ("magic-impute", "graphtools", "scikit-learn"),
    "scvi": ("scvi-tools", "torch", "lightning"),
}

# A paper's method: the authors' deposited result, our rerun of it as published, and our default.
PAPERS_OWN = {"DISC": ("DISC", "disc-paper", "disc"), "SDImpute": ("SDImpute", "sdimpute-r", "sdimpute")}

# The papers' other methods, as a folder of result files may name them.
_PUBLISHED = ["DCA", "scImpute", "VIPER", "DeepImpute", "scScope", "SAVER", "DrImpute", "SIMPLE", "PBLR", "PARC"]


def is_papers_own(method: str, paper: str) -> bool:
    return method in PAPERS_OWN[paper]


def published_name(method: str, case: str = "") -> str:
    """The method's name in the published numbers, which call the input "Observed" only once it is down-sampled."""
    if method in (OBSERVED, FULL_DEPTH):
        return "Observed" if method == OBSERVED and "ds0." in case else "Raw"
    if method in (f"{name} features" for name in PAPERS_OWN["DISC"]):
        return "DISC_compressed_features"
    if method in METHODS:
        return METHODS[method].published_as
    return next((peer for peer in _PUBLISHED if peer.lower() == method.lower()), method)
