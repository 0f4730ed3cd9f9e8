import pytest

import bolster
from bolster.workspace.folder import initialize
from tests.support import rows, write


class Trial:
    """A new project, used as a new user would."""

    def __init__(self, root):
        initialize(root, example=False)
        self.root, self.project = root, bolster.open(root)

    def put(self, files):
        write(self.root / "data", files)

    def suggest(self, files=None, data="", **options):
        self.put(files or {})
        self.report = self.project.suggest(self.root / "data" / data, **{"write": True} | options)
        return {source["name"]: source for source in self.report["sources"]}

    def ask(self, query):
        return sorted(rows(self.project.query(query)), key=repr)

    def values(self, feature):
        return [value for (value,) in self.ask(f"SELECT ?v {{ ?x {feature} ?v }}")]

    def declared(self):
        paths = (
            path
            for part in ("ontology", "wrappers", "queries")
            for path in (self.root / part).iterdir()
        )
        return {str(path.relative_to(self.root)): path.read_text() for path in paths}


@pytest.fixture
def trial(tmp_path):
    return Trial(tmp_path)


def table(header, lines):
    return "\n".join([header, *(",".join(map(str, line)) for line in lines)]) + "\n"


def links(source):
    return {(*link["columns"], link["class"]) for link in source["links"]}


def doubts(source):
    return " ".join(source["doubts"])
