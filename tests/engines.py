"""Put records through an Engine, as `run` does."""


def process(engine, records):
    return engine.answer(engine.parser.items(records))
