"""The data sets of both papers, their stand-ins and the simulations."""
