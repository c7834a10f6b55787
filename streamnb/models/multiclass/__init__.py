"""The default model for any number of classes."""
