"""From a figure's declaration to its table, pictures, scores and report."""
