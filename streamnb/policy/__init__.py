"""From scores to actions and their reasons. Nothing here reads a file or a clock."""
