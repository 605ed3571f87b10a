"""The `Ingest` service and `wmo ingest`: what happens around every reader.

`service` opens the files, and `detection` picks a reader for each. The traces go to the `spool`,
which joins their parts, drops repeats, masks secrets (`redaction`) and infers `schemas`.
"""
