"""The command line: a thin shell over `radiopipe.study`."""
