"""A project whose data is changed under it, and the changes that are then found."""

import json

from bolster.evolution.detect import Detector
from bolster.workspace.folder import Folder
from bolster.workspace.local import Workspace
from bolster.workspace.state import State
from tests.sources.projects import project, texts
from tests.support import write

CITIES = ["Oslo", "Lima", "Kyiv", "Cairo", "Quito", "Hanoi", "Accra", "Perth"]


def people(start=0, count=30):
    """Each column is unlike the others."""
    return [
        {"id": f"P{i:04}", "city": CITIES[i % 8], "wait": 20 + i * 7 % 61, "rank": 1 + i % 3}
        for i in range(start, start + count)
    ]


def renamed(records, **names):
    return [{names.get(key, key): value for key, value in each.items()} for each in records]


def edited(records, **functions):
    return [each | {name: f(each) for name, f in functions.items()} for each in records]


def without(records, *names):
    return [{key: value for key, value in each.items() if key not in names} for each in records]


def values(records, name):
    return sorted(str(each[name]) for each in records)


def csv(records):
    lines = [records[0], *(each.values() for each in records)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def jsonl(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def detector(root):
    """As a new process would have it."""
    workspace = Workspace(Folder(root), State(root), lambda *_: None)
    return Detector(workspace.sources), workspace.current()[0].release


class Scene:
    """It has been opened, but never checked."""

    def __init__(self, root, wrapper, files):
        self.root, self.project = root, project(root, {"w.yaml": wrapper, **files})
        self.project.status()

    def put(self, name, content):
        write(self.root, {f"wrappers/{name}": content})

    def check(self):
        """Each alert's kind, column, new name, and whether it is breaking."""
        self.alerts = self.project.check()
        return {(a["kind"], a["column"], a["renamed_to"], a["breaking"]) for a in self.alerts}

    def accept(self):
        self.project.accept(next(each for each in self.alerts if each["fix"])["id"])
        assert self.check() == set()

    def texts(self, feature):
        return texts(self.project, feature)

    def text(self, name):
        return (self.root / "wrappers" / name).read_text()
