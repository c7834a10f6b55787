"""Read a whole mail site for `learn --site`: every mailbox under some paths, each as its owner's reports."""
