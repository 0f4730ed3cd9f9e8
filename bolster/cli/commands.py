"""The verbs. Each imports what it needs when it runs, so that all start quickly."""

import logging
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bolster import __version__
from bolster.cli.common import AsJson, Directory, Style, app, opened, print_json, say
from bolster.errors import InvalidInput, printable

if TYPE_CHECKING:
    pass

Query = Annotated[
    str, typer.Argument(help="SPARQL text, a file, a saved query's name, or - for stdin.")
]
Arguments = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="NAME=VALUE", help="Set a parameter.")
]
Partial = Annotated[
    bool, typer.Option("--partial", help="Leave out what cannot be read, and say so.")
]
Optimize = Annotated[bool, typer.Option(help="Without it, run the plain plan.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bolster {__version__}")
        raise typer.Exit


@app.callback()
def bolster(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Ask in SPARQL, over sources whose schemas keep changing."""


def _text(query: str) -> str:
    # Bytes that are not UTF-8 are kept, so that the parser refuses them.
    return (
        sys.stdin.buffer.read().decode(errors="surrogateescape") + "\n" if query == "-" else query
    )


def _arguments(given: list[str] | None) -> dict[str, str]:
    arguments: dict[str, str] = {}
    for each in given or ():
        name, equals, value = each.lstrip("?$").partition("=")
        if not equals:
            raise InvalidInput(f"--param {each} has no value", "Write it as NAME=VALUE.")
        if name in arguments:
            raise InvalidInput(f"The parameter '{name}' is given more than once", "Give one value.")
        arguments[name] = value
    return arguments


@app.command()
def init(
    directory: Annotated[Path | None, typer.Argument(help="The same as --project.")] = None,
    project: Directory = Path(),
    example: Annotated[
        bool, typer.Option("--example", help="Fill it with the worked example.")
    ] = False,
) -> None:
    """Make a project."""
    from bolster.workspace.folder import initialize

    root = directory or project
    initialize(root, example)
    where = "" if root == Path() else f" --project {shlex.quote(str(root))}"
    then = (
        f"Try: bolster query lag-ratio{where}"
        if example
        else f"Try: bolster suggest DATA --write{where}"
    )
    say(f"Made a project in {root.resolve()}. {then}")


@app.command()
def query(
    query: Query,
    project: Directory = Path(),
    format: Annotated[
        str,
        typer.Option(
            help="table; json, xml, csv, tsv, arrow, parquet; for graphs ttl, nt, jsonld, rdf."
        ),
    ] = "table",
    param: Arguments = None,
    catalog: Annotated[
        bool, typer.Option("--catalog", help="Ask the catalogue, not the data.")
    ] = False,
    partial: Partial = False,
    optimize: Optimize = True,
) -> None:
    """Answer a SPARQL query."""
    if format in ("arrow", "parquet") and sys.stdout.isatty():
        raise InvalidInput(f"The {format} format is not text", f"Add `> result.{format}`.")
    text, name = _text(query), "terms" if format == "table" else format
    with opened(project) as target:
        answer = target.answer(
            text, name, _arguments(param), catalog=catalog, partial=partial, optimize=optimize
        )
    with answer.body:
        if format != "table":
            shutil.copyfileobj(answer.body, sys.stdout.buffer, 2**20)
            sys.stdout.flush()
            return
        from bolster.cli.table import print_table
        from bolster.results.tables import Terms

        print_table(terms := Terms.read(answer.body), sys.stdout.buffer)
    sys.stdout.flush()
    if terms.form != "ASK" and sys.stdout.isatty():
        say(f"{terms.length:,} row{'s' * (terms.length != 1)}")


@app.command()
def explain(
    query: Query,
    project: Directory = Path(),
    format: AsJson = Style.text,
    param: Arguments = None,
    partial: Partial = False,
    optimize: Optimize = True,
) -> None:
    """Show which wrappers answer a query, and its SQL."""
    text = _text(query)
    with opened(project) as target:
        plan = target.explain(text, _arguments(param), partial=partial, optimize=optimize)
    if format == Style.json:
        print_json(plan)
        return
    print(f"Wrappers: {', '.join(plan['wrappers']) or 'none'}")
    print(f"Conjunctive queries: {plan['conjunctive_queries']:,}")
    print("Covers:", *(f"  {' + '.join(cover)}" for cover in plan["covers"]), sep="\n")
    for sent in plan["statements"]:
        outcome = "refused" if sent["rows"] is None else f"{sent['rows']:,} rows"
        print(f"Sent for {', '.join(sent['wrappers'])} ({outcome}): {sent['sql']}")
    print(f"Scans: {plan['scans']:,}\nEngine: {plan['engine']}\n\n{plan['sql']}")


@app.command()
def register(
    file: Annotated[Path, typer.Argument(help="A wrapper's YAML file.")],
    project: Directory = Path(),
    name: Annotated[str | None, typer.Option(help="Default: the file's stem.")] = None,
    format: AsJson = Style.text,
) -> None:
    """Check a wrapper against the ontology and its data, and add it as a new release."""
    with opened(project) as target:
        done = target.register(file, name)
    if format == Style.json:
        print_json(done)
    else:
        say(f"Registered {done['wrapper']} in release {done['release']}.")


@app.command()
def validate(project: Directory = Path(), format: AsJson = Style.text) -> None:
    """Report mistakes in the ontology, the mappings and the data."""
    with opened(project) as target:
        findings = target.validate()
    if format == Style.json:
        print_json(findings)
    else:
        for finding in findings:
            print(printable(f"{finding['level']}: {finding['message']}"), flush=True)
    errors = sum(finding["level"] == "error" for finding in findings)
    say(f"{errors or 'No'} error{'s' * (errors != 1)}.")
    raise typer.Exit(InvalidInput.exit_code if errors else 0)


@app.command()
def serve(
    project: Directory = Path(),
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 7878. 0 picks a free one.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
) -> None:
    """Serve the SPARQL endpoint and the API."""
    from bolster.server.serve import serve as run
    from bolster.workspace.folder import Folder

    folder = Folder(project)

    def ready(url: str) -> None:
        say(f"Serving {folder.root} at {url}\nSPARQL endpoint: {url}/sparql")
        sample = shlex.quote("query=SELECT ?class (COUNT(*) AS ?n) { ?x a ?class } GROUP BY ?class")
        say(f"Try: curl -H 'Accept: text/csv' {url}/sparql --data-urlencode {sample}")

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("waitress").setLevel(logging.ERROR)
    run(folder, host, port, ready)
