"""What a long-running process offers its servers."""
