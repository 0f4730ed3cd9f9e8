"""The sources at a URL: a file, an archive's members, objects on S3, or an API's pages."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bolster.errors import SourceError
from bolster.interchange.suggest.grouping import from_names, name_of, one_version
from bolster.interchange.suggest.model import Part, Source
from bolster.interchange.suggest.probes import Bench
from bolster.interchange.suggest.tables import READ_ERRORS, tables_in
from bolster.model.formats import ARCHIVE, format_by_name
from bolster.sources.archives import members, open_bytes
from bolster.sources.files import FileVersion
from bolster.sources.problems import unreadable
from bolster.sources.remote import MorePages
from bolster.variables import VARIABLE, expand


def read_url(options: dict[str, Any], bench: Bench) -> list[Source]:
    """`options` are the keys of `read` that are known."""
    path = re.sub("[?#].*", "", options["url"])
    is_paged = format_by_name(path) in (None, "json", "jsonl", "xml", "csv") and expand(
        path
    ).lower().startswith("http")
    first = bench.fetch({**options, "paginate": "first_only"} if is_paged else options)
    if not first:
        raise SourceError(f"There is no file at {options['url']}", "Check the URL.")
    if format_by_name(path) is None and (format := _format_of(first[0])) != "json":
        options = {**options, "format": format}
    tables: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for file, own in _files(first, options, format_by_name(path) == ARCHIVE):
        for part in _tables(file, own, bench):
            tables[file.member, part.title].append(part)
    sources = []
    for (member, title), parts in tables.items():
        read = parts[0].options
        if is_paged:
            read, pages = _all_pages(read, bench)
            later = (each for page in pages for each in _tables(page, read, bench))
            parts = [replace(each, doubts=[*parts[0].doubts, *each.doubts]) for each in later]
        if filled := [each for each in parts if each.columns]:
            name = name_of([Part(member or VARIABLE.sub("", path), [], {}, title=title)])
            sources.append(source := Source(name))
            named = from_names(filled, source) if len(filled) > 1 and not is_paged else []
            source.versions.append(one_version(filled, read, named, filled))
    if not sources:
        raise SourceError(f"{options['url']} has no rows to go by", "Check the URL.")
    return sources


def _format_of(file: FileVersion) -> str:
    if format := format_by_name(file.base_name):
        return format
    with open_bytes(file) as stream:
        start = stream.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if re.match(rb"(?i)<(!doctype )?html", start):
        raise SourceError(f"{file.name} is a web page", "Give the URL of the data itself.")
    starts = {b"{": "json", b"[": "json", b"<": "xml", b"PAR1": "parquet", b"PK\3\4": "xlsx"}
    return next((format for mark, format in starts.items() if start.startswith(mark)), "csv")


def _files(
    files: tuple[FileVersion, ...], options: dict[str, Any], is_zip: bool
) -> Iterator[tuple[FileVersion, dict[str, Any]]]:
    for file in files:
        if not is_zip:
            yield file, options
        for name in members(file.path) if is_zip else ():
            member = replace(file, base_name=os.path.basename(name), member=name)
            yield member, {**options, "member": name}


def _tables(file: FileVersion, options: dict[str, Any], bench: Bench) -> list[Part]:
    try:
        return list(tables_in(file, options, bench))
    except READ_ERRORS as error:
        problem = unreadable(file.name, error)
        raise SourceError(problem.cause, problem.remedy) from error


def _all_pages(
    read: dict[str, Any], bench: Bench
) -> tuple[dict[str, Any], tuple[FileVersion, ...]]:
    try:
        return read, bench.fetch(read)
    except MorePages as more:
        if more.paginate is None:
            raise
        read = {**read, "paginate": more.paginate}
        return read, bench.fetch(read)
