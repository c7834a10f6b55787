"""`python -m streamnb`."""

from streamnb.cli.main import main

main()
