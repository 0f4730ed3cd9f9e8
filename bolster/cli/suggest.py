"""bolster suggest."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import printable


@app.command()
def suggest(
    data: Annotated[str, typer.Argument(help="A file, folder, glob, database or URL.")],
    project: Directory = Path(),
    write: Annotated[bool, typer.Option("--write", help="Add the drafts to the project.")] = False,
    encoding: Annotated[str | None, typer.Option(help="Of text files. Default: UTF-8.")] = None,
    format: AsJson = Style.text,
) -> None:
    """Draft wrappers for some data, and the ontology terms that they need."""
    with opened(project) as target:
        report = target.suggest(data, write=write, encoding=encoding)
    if format == Style.json:
        print_json(report)
        return
    for path, text in () if write else report["files"].items():
        print(f"==> {path} <==\n{text}", flush=True)
    for line in _summary(report, project):
        say(printable(line))


def _summary(report: dict[str, Any], project: Path) -> list[str]:
    lines = []
    for source in report["sources"]:
        facts = [source["class"], f"key {' + '.join(source['key'])}" if source["key"] else "no key"]
        facts += (
            []
            if source["rows"] is None
            else [f"{source['rows']:,} row{'s' * (source['rows'] != 1)}"]
        )
        facts += (f"{' + '.join(each['columns'])} -> {each['class']}" for each in source["links"])
        lines.append(f"{source['name']}: {', '.join(facts)}")
    lines += (f"Skipped {each['data']}: {each['reason']}" for each in report["skipped"])
    lines += (f"Problem: {each}" for each in report["problems"])
    if not report["files"]:
        return [*lines, "There is nothing new to draft."]
    if count := sum(len(source["doubts"]) for source in report["sources"]):
        lines.append(f"The drafts mark {count} doubt{'s' * (count != 1)} with DOUBT.")
    if not report["written"]:
        return [*lines, "Nothing was written. Add --write to add these files to the project."]
    where = "" if project == Path() else f" --project {shlex.quote(str(project))}"
    wrote = f"Wrote {', '.join(report['files'])} as release {report['release']}."
    return [*lines, wrote, f"Try: bolster query {shlex.quote(report['query'])}{where}"]
