"""The HTTP API and the review page."""

from streamnb.servers.http.server import HttpServer

__all__ = ["HttpServer"]
