"""The *layers*: the model, and the other tables that are a sum over the ledger's labels.

They are equal on every replica, and any label can be subtracted from them.
"""
