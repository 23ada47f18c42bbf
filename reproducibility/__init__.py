"""Demonstrations and benchmarks of DISC and SDImpute."""
