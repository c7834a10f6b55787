import pytest

from streamnb.errors import InputError
from streamnb_consumers import KafkaSettings


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, servers="127.0.0.1:9092", prefix="streamnb"):
        (tmp_path / "kafka.toml").write_bytes(text.encode())
        return KafkaSettings.load(servers, prefix, tmp_path / "kafka.toml")

    return load


def test_the_environment_outranks_the_file(load, monkeypatch):
    monkeypatch.setenv("STREAMNB_KAFKA_PARTITIONS", "12")
    monkeypatch.setenv("STREAMNB_KAFKA_SASL_PASSWORD", "")
    monkeypatch.setenv("STREAMNB_KAFKA_CONFIG", "the path of the file is no setting")
    settings = load('\ufeffpartitions = 2\r\nsecurity_protocol = "ssl"\r\n', servers="a:1, [::1]:2")
    assert (settings.partitions, settings.security_protocol, settings.servers) == (12, "SSL", "a:1,[::1]:2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('sasl_pasword = "hunter2"', "sasl_pasword: no such setting"),
        ("sasl_password = hunter2", "cannot read the Kafka settings"),
        ('sasl_password = ["hunter2"]', "sasl_password"),
        ('sasl_username = "u"\nsasl_password = "hunter2"', "needs security_protocol SASL_SSL"),
        ('security_protocol = "SASL_SSL"\nsasl_password = "hunter2"', "needs sasl_username"),
        ('security_protocol = "SSL"\nssl_cafile = "missing.pem"', "ssl_cafile"),
        ('servers = "b:1"', "use --kafka"),
        ('sasl_mechanism = "oauthbearer"', "either sasl_oauth_url or sasl_oauth_token_file"),
        ('sasl_oauth_url = "https://u:hunter2@127.0.0.1"', "settings of their own"),
        ('sasl_oauth_cafile = "kafka.toml"', "sasl_oauth_cafile needs sasl_oauth_url"),
        ("partitions = 0", "partitions"),
    ],
)
def test_a_mistake_is_named_without_quoting_a_secret(load, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("servers", ["", "broker", "broker:0", "kafka://broker:9092", "a:1,,b:2"])
def test_servers_are_hosts_with_ports(load, servers):
    with pytest.raises(InputError, match="HOST:PORT"):
        load("", servers=servers)


def test_the_prefix_must_fit_a_topic_name(load):
    with pytest.raises(InputError, match="prefix"):
        load("", prefix="my spam")
