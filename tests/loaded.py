"""What the process from which commands are forked loads beforehand."""

import gc
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads do not survive a fork


def load():
    import streamnb_consumers.shadow.shadow_service  # noqa: F401
    from streamnb.cli.application import application
    from streamnb.cli.main import COMMANDS
    from streamnb.engine.engine import Engine

    application(COMMANDS)
    with Engine(None, model={"memory": 1}) as engine:
        engine.warm_up()
    gc.freeze()


load()
