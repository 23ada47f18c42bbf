"""Why our runs of the DISC paper's other methods do not give all of its numbers."""

from reproducibility.engine.figure import Cause

_ONE_RUN = (
    "The cause is not traced. Ours is another run than the authors', with other seeds and libraries, and the "
    "tolerance allows nothing for the method's own randomness."
)

PEER_CAUSES = (
    Cause(
        "This is today's MAGIC, used as documented. The paper ran 1.5.5, and its script divides by each gene's total "
        "in place of each cell's. It takes both to give the published values, as magic-paper does.",
        method="magic",
    ),
    Cause(
        "This is the paper's release, used as documented. The authors' script divides by each gene's total in place "
        "of each cell's, as magic-paper does.",
        method="magic-1.5",
    ),
    Cause(
        "This is today's scVI. The paper's release, 0.3.0, comes nearer to the published values, with the corruption "
        "of the counts that the authors' script adds (scvi-paper) or without it (scvi-0.3).",
        method="scvi",
    ),
    Cause(
        "Each cell gets its own total back here. The authors' script scales back by each gene's total, as "
        "scscope-paper does.",
        method="scscope",
    ),
    Cause(f"The paper's release, 1.0.0, is not on PyPI, so this is 1.1. {_ONE_RUN}", method="deepimpute"),
    *(Cause(_ONE_RUN, method=name) for name in ("magic-paper", "scvi-paper", "scvi-0.3", "dca", "scscope-paper")),
)
