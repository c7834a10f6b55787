"""The socket beside the database, through which commands such as `learn` and `filter` use a running `serve`.

Only `server` loads the Engine, so that a client starts quickly.
"""
