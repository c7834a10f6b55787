"""kafka-python, typed and with safe defaults. No other module imports it.

Every call raises `BrokerError` for transient trouble, after which the client must be closed and a
new one made, or `StreamnbError` if the cluster refuses these credentials, or refuses something for good.
"""
