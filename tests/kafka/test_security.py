"""SASL over TLS, with a client certificate and no more rights than the docs ask for, on a real broker."""

import logging
import time

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from kafka.net.transport import KafkaSSLTransport

from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb_consumers import KafkaSettings
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.oauth import Tokens
from streamnb_consumers.cluster import replica_status
from tests.command import streamnb
from tests.kafka.broker import Cluster
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import Pipeline, eventually
from tests.kafka.standins import TokenEndpoint, certify, unsigned_token, verify_strictly

PASSWORD = "synthetic-pa55"
PREFIXED = ACLResourcePatternType.PREFIXED
RIGHTS = {
    ResourceType.TOPIC: (
        ACLOperation.CREATE,
        ACLOperation.READ,
        ACLOperation.WRITE,
        ACLOperation.DESCRIBE_CONFIGS,
    ),
    ResourceType.GROUP: (ACLOperation.READ,),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    certificate = certify(folder, "broker")
    module = "org.apache.kafka.common.security"
    secure = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certify(folder, "client"),
        "listener.name.secure.ssl.client.auth": "required",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "connection.failed.authentication.delay.ms": 0,
        "listener.name.secure.oauthbearer.sasl.jaas.config": (
            f'{module}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.secure.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_filter="{PASSWORD}";'
        ),
        "listener.name.secure.scram-sha-256.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "listener.name.secure.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
    }
    with Cluster(secure=secure) as cluster, KafkaAdminClient(bootstrap_servers=cluster.servers) as admin:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            admin.alter_user_scram_credentials([UserScramCredentialUpsertion("filter", mechanism, PASSWORD)])
        admin.create_acls(
            [
                ACL(
                    "User:filter",
                    "*",
                    right,
                    ACLPermissionType.ALLOW,
                    ResourcePattern(kind, "test-", PREFIXED),
                )
                for kind, rights in RIGHTS.items()
                for right in rights
            ]
        )
        cluster.tls = {
            "ssl_cafile": certificate,
            "ssl_certfile": folder / "client.crt",
            "ssl_keyfile": folder / "client.key",
        }
        yield cluster


def login(cluster, **changes):
    given = {
        "security_protocol": "SASL_SSL",
        **cluster.tls,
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
        eventually(lambda: replica_status.replicas(settings)["replicas"])
    assert "SASL" in caplog.text and PASSWORD not in caplog.text + repr(settings)


def test_a_command_takes_them_from_a_file_and_the_environment(cluster, tmp_path, monkeypatch):
    config = tmp_path / "kafka.toml"
    written = {"security_protocol": "SASL_SSL", "sasl_username": "filter", **cluster.tls}
    config.write_text("".join(f'{name} = "{value}"\n' for name, value in written.items()))
    monkeypatch.setenv("STREAMNB_KAFKA_SASL_PASSWORD", PASSWORD)
    options = ("--kafka", cluster.secure_servers, "--kafka-config", config, "--prefix", "test-command")
    assert streamnb("send", "-", *options, input=b'{"text": "hello"}').records[0]["messages"] == 1


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_ends_the_service_at_the_first_attempt(cluster, tmp_path, mechanism):
    wrong = login(cluster, sasl_mechanism=mechanism, sasl_password="mistaken")
    with Pipeline(cluster.servers, tmp_path) as pipeline:
        refusal = pipeline.refusal(kafka=wrong)
    assert "refused the login" in refusal and "mistaken" not in refusal


def test_a_refusal_is_heard_even_if_the_broker_has_hung_up_before_it_is_read(cluster, monkeypatch):
    receive = KafkaSSLTransport._sock_recv
    monkeypatch.setattr(KafkaSSLTransport, "_sock_recv", lambda self: time.sleep(0.1) or receive(self))
    with pytest.raises(StreamnbError, match="refused the login") as raised:
        Admin(login(cluster, sasl_password="mistaken"))
    assert type(raised.value) is StreamnbError


def test_a_wrong_password_ends_the_process_with_status_2(cluster, tmp_path):
    given = {"security_protocol": "SASL_SSL", "sasl_username": "filter", "sasl_password": "no", **cluster.tls}
    (tmp_path / "kafka.toml").write_text("".join(f'{name} = "{value}"\n' for name, value in given.items()))
    options = ("--kafka", cluster.secure_servers, "--kafka-config", "kafka.toml", "--memory", 1)
    assert b"refused the login" in streamnb("serve", *options, cwd=tmp_path, status=2).stderr


def test_a_token_comes_from_an_endpoint_and_is_shared_and_renewed(cluster, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    with TokenEndpoint() as endpoint, Pipeline(cluster.servers, tmp_path) as pipeline:
        endpoint.login = "filter", PASSWORD
        oauth = {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_url": endpoint.url, "sasl_oauth_scope": "kafka"}
        with pipeline.running(kafka=login(cluster, **oauth, prefix=pipeline.settings.prefix)):
            pipeline.send("messages", [{"id": "m", "text": "hello"}])
            pipeline.watch().wait("verdict")
        assert len(endpoint.requests) == 1
        assert endpoint.form == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
        assert "refused the login" in pipeline.refusal(kafka=login(cluster, **oauth, sasl_password="no"))

        endpoint.seconds, brief = 0, Tokens(login(cluster, **oauth | {"sasl_oauth_scope": "brief"}))
        assert brief.token() and brief.token() and len(endpoint.requests) == 4
        endpoint.status = 503
        with pytest.raises(UnavailableError):
            brief.token()
    assert PASSWORD not in caplog.text and unsigned_token("filter").partition(".")[0] not in caplog.text


def test_a_client_id_and_secret_are_form_encoded(cluster):
    with TokenEndpoint() as endpoint:
        endpoint.login = id, secret = "urn:spam filter", "a+b%41/é="
        oauth = {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_url": endpoint.url}
        assert Tokens(login(cluster, **oauth, sasl_username=id, sasl_password=secret)).token()


def test_a_token_endpoint_may_have_an_authority_of_its_own(cluster, tmp_path, monkeypatch):
    verify_strictly(monkeypatch)
    authority = certify(tmp_path, "endpoint")
    with TokenEndpoint(tmp_path / "endpoint.pem") as endpoint:
        oauth = {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_url": endpoint.url}
        with Admin(login(cluster, **oauth, sasl_oauth_cafile=authority)) as admin:
            assert admin.brokers() == 1
        with pytest.raises(StreamnbError, match="certificate verify failed"):
            Admin(login(cluster, **oauth))


def test_a_token_file_is_read_at_each_login(cluster, tmp_path):
    (file := tmp_path / "token").write_text(unsigned_token("filter", seconds=-60))
    oauth = {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_file": file}
    settings = login(cluster, **oauth, sasl_username=None, sasl_password=None)
    with pytest.raises(StreamnbError, match="refused the login"):
        Admin(settings)
    file.write_text(unsigned_token("filter") + "\n")
    with Admin(settings) as admin:
        assert admin.brokers() == 1


def test_a_prefix_without_rights_ends_the_service_with_a_clear_message(cluster, tmp_path):
    with Pipeline(cluster.servers, tmp_path) as pipeline:
        assert "denied access" in pipeline.refusal(kafka=login(cluster, prefix="theirs"))


def test_a_broker_is_trusted_although_strict_verification_would_refuse_its_authority(cluster, monkeypatch):
    verify_strictly(monkeypatch)
    with Admin(login(cluster)) as admin:
        assert admin.brokers() == 1


def test_a_broker_under_another_name_is_not_trusted(cluster):
    servers = cluster.secure_servers.replace("127.0.0.1", "localhost")
    with pytest.raises(StreamnbError, match="Hostname mismatch"):
        Admin(login(cluster).model_copy(update={"servers": servers}))


def test_a_broker_with_another_certificate_is_not_trusted(cluster, tmp_path):
    with pytest.raises(StreamnbError, match="certificate verify failed"):
        Admin(login(cluster, ssl_cafile=certify(tmp_path, "other")))


def test_a_file_that_is_no_certificate_is_named_as_the_cause(cluster, tmp_path):
    (tmp_path / "ca.pem").write_text("oops")
    with pytest.raises(InputError, match="cannot load the certificates"):
        Admin(login(cluster, ssl_cafile=tmp_path / "ca.pem"))
