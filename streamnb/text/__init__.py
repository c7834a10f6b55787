"""From bytes or text to a document, and from a document to features. No I/O and no state."""
