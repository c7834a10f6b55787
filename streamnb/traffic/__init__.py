"""Recently scored messages. They are bounded and outside the digest, and losing them loses no label."""
