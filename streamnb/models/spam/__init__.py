"""The default model for spam and ham."""
