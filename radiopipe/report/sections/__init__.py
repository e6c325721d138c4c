"""The parts of the report, each made from the results as blocks of the one document."""
