"""SDImpute: block-wise imputation of dropouts in single-cell RNA-seq data."""

from sdimpute.api import impute

__all__ = ["impute"]
