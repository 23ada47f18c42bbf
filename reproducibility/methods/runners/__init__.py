"""One runner for each peer that has an environment of its own, named as that environment's manifest.

A runner has a function `impute(counts, seed, **settings)` that returns a matrix on the scale of the counts. The counts
are dense and have no empty cell or gene: cells x genes in Python, and genes x cells in R. `main.py` or `main.R` calls
it inside the environment, which may have Python 3.7 and never has this package.
"""
