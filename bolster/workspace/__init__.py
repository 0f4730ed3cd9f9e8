"""A project's folder, wired to the catalogue, the sources and the runtime; and the Python API."""
