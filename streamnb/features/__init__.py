"""From a document to hashed features and sketches. No I/O."""
