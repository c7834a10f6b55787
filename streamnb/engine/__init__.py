"""What every front end calls, and the one writer behind it."""
