"""A shadow: another configuration on the same input and labels, which affects nothing live."""
