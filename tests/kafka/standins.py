"""Stand-ins on loopback for a schema registry and a token endpoint. They answer only what is asked here."""

import base64
import json
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, unquote_plus, urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.programs import require


def certify(folder, name, address="127.0.0.1"):
    """Makes NAME.crt and NAME.key, and NAME.pem with both. Returns the certificate of their own authority.

    As with Strimzi's, the certificate does not name its authority's key, so strict verification refuses it.
    """

    def openssl(command):
        subprocess.run([require("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)

    new = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    (folder / "extensions").write_text(f"subjectAltName=IP:{address}\nauthorityKeyIdentifier=none\n")
    openssl(f"{new} -x509 -days 2 -subj /CN={name}-ca -keyout {name}-ca.key -out {name}-ca.crt")
    openssl(f"{new} -subj /CN={name} -keyout {name}.key -out {name}.csr")
    signed = f"-CA {name}-ca.crt -CAkey {name}-ca.key -set_serial 2 -days 2 -extfile extensions"
    openssl(f"x509 -req -in {name}.csr {signed} -out {name}.crt")
    key, certificate = (folder / f"{name}.key").read_text(), (folder / f"{name}.crt").read_text()
    (folder / f"{name}.pem").write_text(key + certificate)
    return folder / f"{name}-ca.crt"


def verify_strictly(monkeypatch):
    """Gives any Python the default of 3.13."""
    create = ssl.create_default_context

    def strict(*given, **named):
        context = create(*given, **named)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    monkeypatch.setattr(ssl, "_create_default_https_context", strict)


class StandIn(ExitStack):
    """Set `status` to have every request answered with it, `login` to require that user and password, and
    `token` to require that. With `pem` it speaks TLS, and with `clients` it wants one of that authority's."""

    def __init__(self, pem=None, clients=None):
        super().__init__()
        self.status = self.login = self.token = None
        self.requests = []
        standin = self
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if pem:
            tls.load_cert_chain(pem)
        if clients:
            tls.load_verify_locations(clients)
            tls.verify_mode = ssl.CERT_REQUIRED

        class Server(ThreadingHTTPServer):
            def finish_request(self, request, address):
                if not pem:
                    super().finish_request(request, address)
                    return
                with suppress(OSError), tls.wrap_socket(request.dup(), server_side=True) as secured:
                    super().finish_request(secured, address)
                    return
                with suppress(OSError):  # let the client read why it was refused, before a reset
                    while request.recv(4096):
                        pass

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                standin.requests.append(self.path)
                standin.headers, url = self.headers, urlsplit(self.path)
                if standin.status or not standin.admits(self.headers.get("authorization", "")):
                    status, answer = standin.status or 401, {"error": "invalid_client"}
                else:
                    path = [unquote(part) for part in url.path.split("/")[1:]]
                    status, answer = standin.answer(path, parse_qs(url.query), body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        server = self.enter_context(Server(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(server.shutdown)
        self.url = f"{'https' if pem else 'http'}://127.0.0.1:{server.server_port}"

    def admits(self, authorization):
        kind, _, given = authorization.partition(" ")
        if self.login:
            return kind == "Basic" and self.decoded(base64.b64decode(given).decode()) == self.login
        return not self.token or (kind, given) == ("Bearer", self.token)

    def decoded(self, login):
        return login


class SchemaRegistry(StandIn):
    """Looks for an id under the subject in any context, and then in the default context. Set `mismatch` to a
    status and an answer to have it give those instead of that second step."""

    mismatch = None

    def __init__(self, *tls):
        super().__init__(*tls)
        self.schemas = []

    def add(self, subject, schema, **more):
        """Returns its id. Each subject has one version."""
        names = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "subject": subject, "version": 1}
        self.schemas.append({"schema": schema if isinstance(schema, str) else json.dumps(schema)})
        self.schemas[-1] |= names | more
        return self.schemas[-1]["id"]

    def answer(self, path, query, body):
        match path:
            case ["subjects", subject, "versions"] if body:
                self.add(subject, **json.loads(body))
                found = self.schemas[-1:]
            case ["subjects", subject, "versions", "1" | "latest"]:
                found = [schema for schema in self.schemas if schema["subject"] == subject]
            case ["schemas", "guids", guid]:
                found = [schema for schema in self.schemas if schema["guid"] == guid]
            case ["schemas", "ids", id]:
                same = [schema for schema in self.schemas if schema["id"] == int(id)]
                found = [
                    schema for schema in same if [schema["subject"].split(":")[-1]] == query.get("subject")
                ]
                if not found and "subject" in query and self.mismatch:
                    return self.mismatch
                found = found or [schema for schema in same if not schema["subject"].startswith(":.")]
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        return (200, found[0]) if found else (404, {"error_code": 40403, "message": "Schema not found"})

    def writer(self, schema, field=MessageField.VALUE, references=(), **options):
        """Confluent's own serializer, as a function from a value to its bytes and headers."""
        client = self.enter_context(SchemaRegistryClient({"url": self.url}))
        options = {"subject.name.strategy.type": "TOPIC", **options}
        written = Schema(json.dumps(schema), "AVRO", references) if references else json.dumps(schema)
        serialize = AvroSerializer(client, written, conf=options)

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
    """Its `login` is a pair of the client's id and secret."""

    seconds = 3600
    issues = None

    def decoded(self, login):
        id, _, secret = login.partition(":")
        return unquote_plus(id), unquote_plus(secret)

    def answer(self, path, query, body):
        self.form = parse_qs(body.decode())
        return 200, {"access_token": self.issues or unsigned_token("filter"), "expires_in": self.seconds}
