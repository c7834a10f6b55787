"""The milter protocol, by which Postfix and Sendmail ask a filter during the SMTP session."""

from streamnb.servers.milter.milter_server import MilterServer

__all__ = ["MilterServer"]
