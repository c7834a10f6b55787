"""The HTTP API and the review page."""

from streamnb.servers.http.http_server import HttpServer

__all__ = ["HttpServer"]
