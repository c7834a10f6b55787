"""Stand-ins on loopback for a schema registry and a token endpoint. They answer only what is asked here."""

import base64
import json
import threading
import time
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


class StandIn(ExitStack):
    """Set `status` to have every request answered with it, and `login` to require that user and password."""

    def __init__(self):
        super().__init__()
        self.status = self.login = None
        self.requests = []
        standin = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                standin.requests.append(path := urlsplit(self.path).path)
                given = base64.b64decode(self.headers.get("authorization", "").removeprefix("Basic "))
                if standin.status or (standin.login and given.decode() != standin.login):
                    status, answer = standin.status or 401, {"error": "invalid_client"}
                else:
                    status, answer = standin.answer([unquote(part) for part in path.split("/")[1:]], body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"


class SchemaRegistry(StandIn):
    def __init__(self):
        super().__init__()
        self.schemas = []

    def add(self, subject, schema, **more):
        """Returns its id. Each subject has one version."""
        names = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "subject": subject, "version": 1}
        self.schemas.append({"schema": schema if isinstance(schema, str) else json.dumps(schema)})
        self.schemas[-1] |= more | names
        return names["id"]

    def answer(self, path, body):
        match path:
            case ["subjects", subject, "versions"] if body:
                return 200, self.schemas[self.add(subject, **json.loads(body)) - 1]
            case ["subjects", subject, "versions", "1"]:
                found = [schema for schema in self.schemas if schema["subject"] == subject]
            case ["schemas", "ids" | "guids" as kind, name]:
                found = [schema for schema in self.schemas if str(schema[kind[:-1]]) == name]
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        return (200, found[0]) if found else (404, {"error_code": 40403, "message": "Schema not found"})

    def writer(self, schema, field=MessageField.VALUE, **options):
        """Confluent's own serializer, as a function from a value to its bytes and headers."""
        client = self.enter_context(SchemaRegistryClient({"url": self.url}))
        options = {"subject.name.strategy.type": "TOPIC", **options}
        serialize = AvroSerializer(client, json.dumps(schema), conf=options)

        def write(value):
            context = SerializationContext("comments", field, [])
            return serialize(value, context), context.headers

        return write


def unsigned_token(subject, seconds=3600):
    """What Kafka's built-in validator for tests takes."""
    claims = {"sub": subject, "iat": int(time.time()) - 5, "exp": int(time.time()) + seconds}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return "".join(part.decode().rstrip("=") + "." for part in parts)


class TokenEndpoint(StandIn):
    seconds = 3600

    def answer(self, path, body):
        self.form = parse_qs(body.decode())
        return 200, {"access_token": unsigned_token("filter"), "expires_in": self.seconds}
