"""`import` on mappings written for the purpose."""

import json
import sqlite3
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

import bolster
from bolster.errors import BolsterWarning, InvalidInput, SourceError, Unsupported
from bolster.workspace.folder import Folder
from bolster.workspace.journal import write_durably
from tests.interchange.graphs import bag, empty_project, exported, same
from tests.support import make_project, run, serving, write

HEAD = """
@prefix rr: <http://www.w3.org/ns/r2rml#> . @prefix rml: <http://semweb.mmlab.be/ns/rml#> .
@prefix ql: <http://semweb.mmlab.be/ns/ql#> . @prefix : <http://example.org/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
CSV = 'rml:source "/data/PEOPLE.csv" ; rml:referenceFormulation ql:CSV'


def triples_map(name="m", source=CSV, subject="http://example.org/p{id}", **objects):
    pairs = (
        f"rr:predicateObjectMap [ rr:predicate :{p} ; rr:objectMap [ {o} ] ] ;"
        for p, o in objects.items()
    )
    return f""":{name} rml:logicalSource [ {source} ] ; {" ".join(pairs)}
        rr:subjectMap [ rr:template "{subject}" ] .\n"""


def imported(root, mapping, files, project=None, **options):
    project = project or empty_project(root / "project")
    write(root, {"map.ttl": HEAD + mapping, **{f"data/{n}": t for n, t in files.items()}})
    if files:
        options["data"] = root / "data"
    return project, project.import_mapping(root / "map.ttl", **options)


def gives(project, expected):
    same(bag(exported(project)), bag(HEAD + expected, "ttl"))


def join(parent, child, key):
    condition = f'rr:joinCondition [ rr:child "{child}" ; rr:parent "{key}" ]'
    return f"rr:parentTriplesMap :{parent} ; {condition}"


NAME = triples_map(name="m", label='rml:reference "name"')
PEOPLE = {"people.txt": "id,name\n007,Ann\n"}


def test_text_stays_as_it_was_written(tmp_path):
    mapping = triples_map(
        code='rml:reference "a \\"b\\": #c"',
        both='rr:template "{v}\' || {id}" ; rr:termType rr:Literal',
        where='rr:template "xsd:{v}"',
        number='rml:reference "v" ; rr:datatype xsd:decimal',
        text='rml:reference "v"',
    )
    project, _ = imported(tmp_path, mapping, {"people.csv": 'id,v,"a ""b"": #c"\n007,1.50,NO\n'})
    gives(
        project,
        """:p007 :code "NO" ; :both "1.50' || 007" ; :where <xsd:1.50> ;
           :number 1.5 ; :text "1.50" .""",
    )


def test_a_join_gives_nothing_where_the_parent_is_missing(tmp_path):
    teams = CSV.replace("PEOPLE", "teams")
    mapping = triples_map(
        boss=join("m", "boss", "id"), team=join("t", "team", "id"), mate=join("m", "team", "team")
    ) + triples_map("t", teams, "http://example.org/t{id}")
    files = {"people.csv": "id,boss,team\n1,2,a\n2,9,a\n3,,b\n4,02,\n", "teams.csv": "id\na\na\n"}
    project, _ = imported(tmp_path, mapping, files)
    mates = ":p1 :mate :p1, :p2 . :p2 :mate :p1, :p2 . :p3 :mate :p3 ."
    gives(project, f":p1 :boss :p2 ; :team :ta . :p2 :team :ta . {mates}")
    write(tmp_path, {"data/teams.csv": "id\nb\n"})
    gives(project, f":p1 :boss :p2 . :p3 :team :tb . {mates}")


def test_two_sources_that_join_each_other_keep_their_keys_text(tmp_path):
    mapping = triples_map(team=join("t", "team", "id")) + triples_map(
        "t", CSV.replace("PEOPLE", "teams"), "http://example.org/t{id}", by=join("m", "by", "id")
    )
    files = {"people.csv": "id,team\n1.10,2.50\n1.1,2.5\n", "teams.csv": "id,by\n2.50,1.10\n"}
    project, _ = imported(tmp_path, mapping, files)
    gives(project, ":p1.10 :team :t2.50 . :t2.50 :by :p1.10 .")


def test_xml_and_elements_that_repeat(tmp_path):
    source = 'rml:source "p.xml" ; rml:referenceFormulation ql:XPath ; rml:iterator "/all/person"'
    mapping = triples_map(
        "m",
        source,
        "http://example.org/p{@id}",
        tag='rml:reference "tag"',
        city='rml:reference "home/city"',
    )
    data = '<all><person id="1"><tag>a</tag><tag>b</tag><home><city>Gent</city></home></person>'
    data += '<person id="2"><tag>7</tag></person></all>'
    project, _ = imported(tmp_path, mapping, {"p.xml": data})
    gives(project, ':p1 :tag "a", "b" ; :city "Gent" . :p2 :tag "7" .')


XML = 'rml:source "p.xml" ; rml:referenceFormulation ql:XPath ; rml:iterator "/all/p"'
JSON = 'rml:source "p.json" ; rml:referenceFormulation ql:JSONPath ; rml:iterator "$[*]"'


def test_any_step_of_an_xpath_may_repeat(tmp_path):
    paths = {"city": "home/city", "zip": "home/@zip", "value": "home/value"}
    paths |= {"absent": "home/none", "homeless": "none/city"}
    objects = {p: f'rml:reference "{path}"' for p, path in paths.items()}
    data = """<all><p><id>1</id><home zip="9"><city>A</city><city>B</city></home>
        <home zip="8"><city>C</city><value>V</value></home></p>
        <p><id>2</id><home><city>D</city><value>W</value></home></p></all>"""
    project, _ = imported(tmp_path, triples_map("m", XML, **objects), {"p.xml": data})
    gives(
        project,
        """:p1 :city "A", "B", "C" ; :zip "9", "8" ; :value "V" . :p2 :city "D" ; :value "W" .""",
    )
    assert project.check() == []


def test_an_xpath_keeps_namespaces_apart(tmp_path):
    mapping = triples_map("m", XML, "http://example.org/p{m:id}", text='rml:reference "m:t"')
    data = '<all xmlns:m="urn:m"><p><m:id>1</m:id><t>plain</t><m:t>media</m:t></p></all>'
    project, _ = imported(tmp_path, mapping, {"p.xml": data})
    gives(project, ':p1 :text "media" .')


def test_an_elements_own_text(tmp_path):
    mapping = triples_map("m", XML, "http://example.org/p{.}", text='rml:reference "text()"')
    project, _ = imported(tmp_path, mapping, {"p.xml": '<all><p>a</p><p n="1">b</p></all>'})
    gives(project, ':pa :text "a" . :pb :text "b" .')


def test_a_json_path_leads_through_lists(tmp_path):
    mapping = triples_map("m", JSON, pet='rml:reference "pets.name"', v='rml:reference "at.value"')
    data = """[{"id": 1, "pets": [{"name": "a"}, {"name": "b"}], "at": {"value": [1, 2], "n": 3}},
        {"id": 2, "pets": {"name": "c"}}]"""
    project, _ = imported(tmp_path, mapping, {"p.json": data})
    gives(project, ':p1 :pet "a", "b" ; :v 1, 2 . :p2 :pet "c" .')


@pytest.mark.parametrize("ontology", ["", ":n rdfs:range xsd:decimal ."])
def test_a_json_number_is_an_integer_or_a_double(tmp_path, ontology):
    project = bolster.open(make_project(tmp_path / "project", ontology, {}))
    objects = {p: f'rml:reference "{p}"' for p in ("n", "list", "text")}
    objects["exact"] = 'rml:reference "text" ; rr:datatype xsd:decimal'
    data = '[{"id": 1, "n": 2, "list": [0.5, 3], "text": "1.5"}, {"id": 2, "n": 2.50}]'
    imported(tmp_path, triples_map("m", JSON, **objects), {"p.json": data}, project)
    gives(project, ':p1 :n 2 ; :list 5e-1, 3 ; :text "1.5" ; :exact 1.5 . :p2 :n 25e-1 .')


def test_the_older_vocabulary_over_json(tmp_path):
    source = 'rml:source "p.json" ; rml:referenceFormulation ql:JSONPath ; rml:iterator "$.a.b[*]"'
    objects = {"tag": "tags", "city": "home.city", "qty": "items[*].qty", "note": "note"}
    mapping = triples_map("m", source, **{p: f'rml:reference "{r}"' for p, r in objects.items()})
    record = {"id": 1, "tags": ["a", "b"], "home": {"city": "Gent"}, "items": [{"qty": 2}]}
    project, _ = imported(tmp_path, mapping, {"p.json": json.dumps({"a": {"b": [record]}})})
    gives(project, ':p1 :tag "a", "b" ; :city "Gent" ; :qty 2 .')


def test_places_in_arrays_and_a_fields_own_type(tmp_path):
    ontology = ":x rdfs:range xsd:string ."
    project = bolster.open(make_project(tmp_path / "project", ontology, {}))
    source = 'rml:source "p.json" ; rml:referenceFormulation ql:JSONPath ; rml:iterator "$"'
    objects = {"x": "at.xy[0]", "y": "at.xy[1]", "z": "at.xy[2]", "first": "items[0].name"}
    mapping = triples_map("m", source, **{p: f'rml:reference "{r}"' for p, r in objects.items()})
    record = {"id": 1, "at": {"xy": [3, "07"]}, "items": [{"name": "a"}, {"name": "b"}]}
    imported(tmp_path, mapping, {"p.json": json.dumps(record)}, project)
    gives(project, ':p1 :x 3 ; :y "07" ; :first "a" .')


def test_the_projects_own_wrappers_keep_their_meaning(tmp_path):
    own = "source: people\nread: {path: a.csv}\nnodes: {s: 'ql:{id}'}\nview: ?s a :C"
    files = {"a.yaml": own, "a.csv": "id\n1\n"}
    project = bolster.open(make_project(tmp_path / "project", ":C a owl:Class .", files))
    _, done = imported(tmp_path, triples_map(a="rr:constant ql:x"), PEOPLE, project)
    assert done["wrappers"] == ["people_2"]
    gives(project, "<ql:1> a :C . :p007 :a ql:x .")


def test_a_table_is_found_as_a_file(tmp_path):
    mapping = NAME.replace(CSV, 'rr:tableName "\\"PEOPLE\\""')
    project, _ = imported(tmp_path, mapping, {**PEOPLE, "people.ttl": ""})
    gives(project, ':p007 :label "Ann" .')


def test_columns_are_drafted_and_told(tmp_path):
    types = {"day": "date", "open": "boolean", "size": "integer", "gone": "integer"}
    objects = {c: f'rml:reference "{c}" ; rr:datatype xsd:{t}' for c, t in types.items()}
    data = "id,day,open,size\n1,2020.12.31,1,NA\n2,2020.01.02,2,5\n"
    project, done = imported(tmp_path, triples_map(**objects), {"people.csv": data})
    gives(
        project,
        """:p1 :day "2020-12-31"^^xsd:date ; :open true .
           :p2 :day "2020-01-02"^^xsd:date ; :open false ; :size 5 .""",
    )
    for words in ("2 is false", "NA is no value", "gone is optional"):
        assert sum(words in note for note in done["notes"]) == 1
        assert words in (tmp_path / "project/wrappers/people.yaml").read_text()


def test_an_ambiguous_date_is_left_to_the_user(tmp_path):
    mapping = triples_map(day='rml:reference "day" ; rr:datatype xsd:date')
    with pytest.warns(BolsterWarning, match="03/05/2021"):
        project, _ = imported(tmp_path, mapping, {"people.csv": "id,day\n1,03/05/2021\n"})
    with pytest.raises(SourceError, match="formats"):
        exported(project)


def test_the_mapping_wins_over_the_ontologys_ranges_and_keys(tmp_path):
    ontology = """:P owl:hasKey (:n) . :n rdfs:range xsd:integer ; rdfs:domain :P .
        :link a owl:ObjectProperty ."""
    project = bolster.open(make_project(tmp_path / "project", ontology, {}))
    mapping = triples_map(n='rml:reference "id"', link='rr:constant "x"', new='rml:reference "id"')
    mapping += triples_map("other", n="rr:constant :x") + triples_map("third", n='rr:constant "y"')
    imported(tmp_path, mapping, PEOPLE, project)
    gives(project, ':p007 a :P ; :n "007", :x, "y" ; :link "x" ; :new "007" .')
    added = (tmp_path / "project/ontology/map.ttl").read_text()
    assert ":new" in added and ":link" not in added


def test_files_are_found_in_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "feed[1].zip", "w") as archive:
        archive.writestr("in/People.txt", PEOPLE["people.txt"])
    project, _ = imported(tmp_path, NAME, {}, data=tmp_path / "feed[1].zip")
    gives(project, ':p007 :label "Ann" .')


def test_no_file_is_replaced(tmp_path):
    project, first = imported(tmp_path, NAME, PEOPLE)
    before = {path: (project.folder.root / path).read_text() for path in first["files"]}
    _, second = imported(tmp_path, NAME.replace(":label", ":name"), PEOPLE, project)
    assert before == {path: (project.folder.root / path).read_text() for path in before}
    assert second["release"] == first["release"] + 1
    gives(project, ':p007 :label "Ann" ; :name "Ann" .')


FUNCTION = "<http://semweb.mmlab.be/ns/fnml#functionValue> []"


@pytest.mark.parametrize(
    ("mapping", "files", "error", "words"),
    [
        (triples_map(a=FUNCTION), PEOPLE, Unsupported, "Functions"),
        (triples_map(a='rml:referense "x"'), PEOPLE, Unsupported, "Did you mean 'reference'"),
        (triples_map(a='rr:template "{x"'), PEOPLE, InvalidInput, "map :m, .* valid template"),
        (triples_map(a='rr:template "{name}"'), PEOPLE, InvalidInput, "--base"),
        (triples_map(a=join("x", "id", "id")), PEOPLE, InvalidInput, "no triples map"),
        (NAME.replace("{id}", "{key}"), PEOPLE, InvalidInput, "no column 'key'"),
        (NAME, {"peoples.csv": "id\n"}, InvalidInput, "Did you mean 'peoples.csv'"),
        (NAME, {"a/people.csv": "id\n", "b/people.csv": "id\n"}, InvalidInput, "may be"),
        (NAME, {**PEOPLE, "cut.zip": "PK"}, InvalidInput, "cut.zip"),
        (NAME, {}, InvalidInput, "--data"),
        (NAME.replace("/data/", "http://127.0.0.1/${HOME}"), {}, InvalidInput, "variable"),
        (NAME.replace(CSV, 'rr:sqlQuery "SELECT 1"'), PEOPLE, InvalidInput, "--database"),
        (NAME.replace(CSV, XML.replace("/p", "/p/@id")), {"p.xml": ""}, Unsupported, "iterator"),
        (":a :b", PEOPLE, InvalidInput, "line 4"),
        (":a :b :c .", PEOPLE, InvalidInput, "no triples map"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, mapping, files, error, words):
    with pytest.raises(error, match=words):
        imported(tmp_path, mapping, files)
    assert sorted(path.name for path in (tmp_path / "project").glob("[!.]*/**/*")) == []


def test_a_password_is_never_written(tmp_path):
    mapping = NAME.replace(CSV, 'rr:tableName "people"')
    with pytest.raises(InvalidInput, match=r"\$\{") as refusal:
        imported(tmp_path, mapping, {}, database="postgresql://me:hunter2@127.0.0.1:1/db")
    assert "hunter2" not in str(refusal.value)


def test_selects_of_one_table_share_a_wrapper(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as connection:
        connection.executescript(
            """CREATE TABLE t (id INTEGER, a TEXT, b TEXT);
            INSERT INTO t VALUES (1, 'x', 'y'), (2, 'z', NULL)"""
        )
    selects = {
        "a": "SELECT id, a FROM t",
        "b": "select id, b from t;",
        "c": "SELECT id, a FROM t WHERE id > 1",
        "d": "SELECT id, a FROM t WHERE id > 0 ORDER BY id LIMIT 1",
    }
    mapping = "".join(
        triples_map(p, f'rr:sqlQuery "{s}"', **{p: f'rr:column "{"b" if p == "b" else "a"}"'})
        for p, s in selects.items()
    )
    project, done = imported(tmp_path, mapping, {}, database=str(tmp_path / "a.sqlite"))
    gives(project, ':p1 :a "x" ; :b "y" ; :d "x" . :p2 :a "z" ; :c "z" .')
    assert len(done["wrappers"]) == 3


def test_no_listing_has_only_some_of_the_new_files(tmp_path, monkeypatch):
    project, listings = empty_project(tmp_path / "project"), []

    def write_and_list(path, text):
        write_durably(path, text)
        listings.append(pool.submit(Folder(project.folder.root).stamps))
        wait(listings, timeout=0.05)

    monkeypatch.setattr("bolster.workspace.journal.write_durably", write_and_list)
    mapping = NAME + triples_map("t", CSV.replace("PEOPLE", "teams"), a="rr:constant :b")
    with ThreadPoolExecutor() as pool:
        _, done = imported(tmp_path, mapping, {**PEOPLE, "teams.csv": "id\n1\n"}, project)
    assert [set(each.result()) for each in listings] == [set(done["files"])] * 5  # with the journal


def test_a_failed_write_leaves_no_file(tmp_path):
    folder = empty_project(tmp_path).folder
    (tmp_path / "ontology").write_text("")
    with pytest.raises(OSError):
        folder.add({"wrappers/a.yaml": "", "ontology/a.ttl": ""})
    assert folder.stamps() == {}


def test_a_kill_between_two_new_files_leaves_both(tmp_path):
    folder = empty_project(tmp_path).folder
    script = """
import os, sys
from bolster.workspace.folder import Folder
rename = os.replace
os.replace = lambda old, new: (rename(old, new), str(new).endswith(".yaml") and os._exit(9))
Folder(sys.argv[1]).add({"wrappers/a.yaml": "a", "ontology/a.ttl": "b"})
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 9
    assert {"wrappers/a.yaml", "ontology/a.ttl"} <= folder.stamps().keys()


def test_both_verbs_work_beside_a_server(tmp_path):
    root = make_project(tmp_path / "project", "", {})
    write(tmp_path, {"map.ttl": HEAD + NAME, "data/people.txt": PEOPLE["people.txt"]})
    with serving(root):
        options = ("--data", tmp_path / "data", "--project", root, "--format", "json")
        done = run("import", tmp_path / "map.ttl", *options)
        assert json.loads(done.stdout)["release"] == 2
        project = bolster.open(root)
        gives(project, ':p007 :label "Ann" .')
        assert "<urn:bolster:wrapper:people> ." in exported(project, "nq")
        assert "rr:tableName" in exported(project, "r2rml")
