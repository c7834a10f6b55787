"""Publish the mail on standard input to a streamnb pipeline. A mail server runs this for each mail."""

import argparse
import os
import sys

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

LARGEST_REQUEST = 65 * 2**20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", required=True, metavar="SERVERS")
    parser.add_argument("--prefix", default="streamnb")
    parser.add_argument("--id", help="such as the queue id; by default one is derived from the mail")
    parser.add_argument("--label", choices=["spam", "ham"], help="teach the mail instead of scoring it")
    parser.add_argument("--source", help="who gives the label")
    parser.add_argument("--timeout", type=int, default=30, metavar="SECONDS")
    given = parser.parse_args()

    mail = sys.stdin.buffer.read()
    fields = {"id": given.id, "label": given.label, "source": given.source}
    headers = [("content-type", b"message/rfc822")]
    headers += [(f"streamnb-{name}", value.encode()) for name, value in fields.items() if value]
    try:
        producer = KafkaProducer(
            bootstrap_servers=given.kafka.split(","),
            acks="all",
            max_request_size=LARGEST_REQUEST,
            bootstrap_timeout_ms=1000 * given.timeout,
            max_block_ms=1000 * given.timeout,
        )
        # Only an acknowledgement lets the mail server drop its copy.
        producer.send(f"{given.prefix}.messages", mail, headers=headers).get(given.timeout)
        producer.close(given.timeout)
    except KafkaError as error:
        print(f"The mail was not published: {error}", file=sys.stderr)
        return os.EX_DATAERR if isinstance(error, MessageSizeTooLargeError) else os.EX_TEMPFAIL
    return os.EX_OK


if __name__ == "__main__":
    sys.exit(main())
