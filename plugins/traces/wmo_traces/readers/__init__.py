"""One module for each trace format, by family. The package's `__init__.py` announces them."""
