"""SDImpute."""
