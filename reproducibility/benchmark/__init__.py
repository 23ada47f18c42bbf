"""Whether imputation helps, and which method helps most, on any count matrix."""
