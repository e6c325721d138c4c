"""`python -m radiopipe`."""

from radiopipe.cli.main import main

main()
