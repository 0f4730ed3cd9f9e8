"""From a project's files to a release, and the RDF store that remembers releases."""
