"""A source's whole life in the browser, behind a proxy that adds a path prefix."""

import pytest
from playwright.sync_api import expect

from bolster.workspace.folder import initialize
from tests.console.browsing import proxy, token_of
from tests.support import serving, write

pytestmark = pytest.mark.slow
COLUMN = "<img src=x onerror=alert(1)>"
NOTES = [
    "<script>alert(2)</script>",
    "<b>bold</b> &amp; <img src=//a.invalid>",
    "javascript:alert(3)",
]


def people(city):
    cities = ("Gent", "Oslo", "Riga")
    rows = (
        f"{n},{each},{note},x\n" for n, (each, note) in enumerate(zip(cities, NOTES, strict=True))
    )
    return f"id,{city},note,{COLUMN}\n" + "".join(rows)


def test_add_query_change_accept_and_query_again(console, tmp_path):
    initialize(root := tmp_path / "project", example=False)
    page, query = console.page, "SELECT ?c ?n { ?p :city ?c ; :note ?n } ORDER BY ?c"
    answer = ["GENT", NOTES[0], "OSLO", NOTES[1], "RIGA", NOTES[2]]

    def shows_only_text(text):
        console.shows(text)
        expect(page.locator("main").locator("img, script, b, a[href^=javascript]")).to_have_count(0)

    with serving(root) as server, proxy(server.url) as url:
        console.open(url, f"token={token_of(server)}")
        console.click("Add a source", "link")
        assert "token" not in page.url

        upload = write(tmp_path, {"my people.csv": people("city")}) / "my people.csv"
        page.get_by_label("Drop files here").set_input_files(upload)
        expect(console.role("cell", "Gent")).to_be_visible()
        shows_only_text(NOTES[0])
        draft = page.evaluate("document.querySelector('.CodeMirror').CodeMirror.getValue()")
        console.write(draft.replace("attributes:\n", "attributes:\n  city: upper(city)\n"))
        expect(console.role("cell", "GENT")).to_be_visible()
        assert not list((root / "wrappers").iterdir())
        console.click("Register")
        console.click("Query it", "link")
        shows_only_text("3 rows in")
        console.run(query)
        console.has_cells(*answer)
        shows_only_text(NOTES[1])

        console.visit("Sources")
        console.click("my_people", "link")
        shows_only_text(COLUMN)
        console.visit("Alerts")
        console.click("Check now")
        console.shows("Checked: 0 open alerts")
        write(root, {"data/uploads/.new": people("town")})
        (root / "data/uploads/.new").replace(root / "data/uploads/my_people.csv")
        expect(console.role("heading", "Column renamed")).to_be_visible()  # with no click or reload
        expect(page.locator(".chip.removed")).to_have_text("− city")
        expect(page.locator(".chip.added")).to_have_text("+ town")
        expect(page.get_by_role("navigation")).to_contain_text("1 open")
        shows_only_text(COLUMN)
        console.click("Accept the fix")
        console.shows("The fix was accepted")

        console.visit("Query")
        console.run(query.replace("BY ?c", "BY DESC(?c) LIMIT 1"))
        console.has_cells(*answer[-2:])
        page.goto("about:blank")
