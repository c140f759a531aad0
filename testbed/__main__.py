"""Lets `python -m testbed` run the command line."""

from testbed.cli.main import main

main()
