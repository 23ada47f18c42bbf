"""DISC: semi-supervised imputation of single-cell RNA-seq counts."""
