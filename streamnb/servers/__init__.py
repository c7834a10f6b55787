"""The network front ends: the HTTP API with its review page, and the protocols of mail servers."""
