"""What a record goes through before the Engine sees it: checks, parsing, a time and the limit on labels."""
