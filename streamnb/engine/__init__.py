"""Score, learn, forget, revoke and review: what every front end calls."""
