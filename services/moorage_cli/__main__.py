"""`python -m moorage_cli` is `moorage`."""

from moorage_cli.main import main

main()
