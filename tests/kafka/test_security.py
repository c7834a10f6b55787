"""SASL over TLS, on a real broker."""

import logging
import subprocess

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from streamnb.errors import InputError, StreamnbError
from streamnb_consumers import KafkaSettings
from streamnb_consumers.client.admin import Admin
from tests.command import streamnb
from tests.kafka.broker import Cluster
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import Pipeline
from tests.programs import require

PASSWORD = "synthetic-pa55"


def certify(folder, name):
    """A self-signed certificate for 127.0.0.1, and a file of it with its key."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
    return certificate


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    certificate = certify(folder, "broker")
    module = "org.apache.kafka.common.security"
    secure = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.secure.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_filter="{PASSWORD}";'
        ),
        "listener.name.secure.scram-sha-256.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "listener.name.secure.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
    }
    with Cluster(secure=secure) as cluster, KafkaAdminClient(bootstrap_servers=cluster.servers) as admin:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            admin.alter_user_scram_credentials([UserScramCredentialUpsertion("filter", mechanism, PASSWORD)])
        cluster.certificate = certificate
        yield cluster


def login(cluster, **changes):
    given = {
        "security_protocol": "SASL_SSL",
        "ssl_cafile": cluster.certificate,
        "sasl_username": "filter",
        "sasl_password": PASSWORD,
    }
    return KafkaSettings(servers=cluster.secure_servers, **given | changes)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_the_whole_loop_works_and_no_log_holds_the_password(cluster, tmp_path, caplog, mechanism):
    caplog.set_level(logging.DEBUG)
    with Pipeline(cluster.servers, tmp_path) as pipeline:
        settings = login(cluster, sasl_mechanism=mechanism, prefix=pipeline.settings.prefix, label_seconds=60)
        service = pipeline.replica(kafka=settings)
        pipeline.send("messages", [{"id": "m", "text": "hello"}])
        pipeline.watch().wait("verdict")
        assert service.label(as_records([{"id": "m", "label": "ham"}]))[0].result == "learned"
    assert "SASL" in caplog.text and PASSWORD not in caplog.text + repr(settings)


def test_a_command_takes_them_from_a_file_and_the_environment(cluster, tmp_path, monkeypatch):
    config = tmp_path / "kafka.toml"
    config.write_text(
        f'security_protocol = "SASL_SSL"\nssl_cafile = "{cluster.certificate}"\nsasl_username = "filter"'
    )
    monkeypatch.setenv("STREAMNB_KAFKA_SASL_PASSWORD", PASSWORD)
    options = ("--kafka", cluster.secure_servers, "--kafka-config", config)
    assert streamnb("send", "-", *options, input=b'{"text": "hello"}').records[0]["messages"] == 1


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_ends_the_service_with_a_clear_message(cluster, tmp_path, mechanism):
    with Pipeline(cluster.servers, tmp_path) as pipeline:
        message = pipeline.refusal(kafka=login(cluster, sasl_mechanism=mechanism, sasl_password="mistaken"))
    assert "refused the login" in message and "mistaken" not in message


def test_a_broker_with_another_certificate_is_not_trusted(cluster, tmp_path):
    with pytest.raises(StreamnbError, match="certificate verify failed"):
        Admin(login(cluster, ssl_cafile=certify(tmp_path, "other")))


def test_a_file_that_is_no_certificate_is_named_as_the_cause(cluster, tmp_path):
    (tmp_path / "ca.pem").write_text("oops")
    with pytest.raises(InputError, match="cannot load the certificates"):
        Admin(login(cluster, ssl_cafile=tmp_path / "ca.pem"))
