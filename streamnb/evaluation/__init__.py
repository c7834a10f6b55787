"""Score, then learn: how the filter would have done on a labelled stream."""
