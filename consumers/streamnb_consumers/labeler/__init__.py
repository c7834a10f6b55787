"""The labeler role: it indexes what the scorers have seen, and writes the label log."""
