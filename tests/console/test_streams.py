"""The pages of streams, rules and synopses, on a real server."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.browsing import token_of
from tests.support import serving, write
from tests.synopses.common import make_site, visits

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"
RULE = f"""\
description: "{MARKUP} Slow twice"
events:
  Slow: "?v :user ?user ; :ms ?ms FILTER(?ms > 100)"
by: [user]
lateness: 0
pattern: Slow 2 times within 10 minutes
select: {{worst: MAX(Slow.ms)}}
message: "{{user}} waited {{worst}} ms"
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(make_site(tmp_path_factory.mktemp("site"))) as running:
        yield running


def post(server, body):
    url = f"{server.url}/api/streams/visits"
    httpx.post(url, content=body, headers=server.authorization, trust_env=False).raise_for_status()


def stat(console, label):
    return console.page.locator(".stat", has_text=label).locator("strong")


def test_from_empty_pages_to_live_matches_estimates_and_held_events(console, server):
    page = console.page
    console.open(server.url, f"token={token_of(server)}")
    console.visit("Streams")
    for tab, text in [
        ("Synopses", "No synopses yet"),
        ("Placement", "All rules run in the server"),
        ("Matches", "No matches yet"),
        ("Rules", "No rules yet"),
    ]:
        console.click(tab, "tab")
        console.shows(text)

    post(server, visits(*((f"12:{n:02}", "ann", "home", 200 + n) for n in range(40))))
    console.click("Write a rule", "link")
    console.allow(400)
    console.write(RULE.replace(":ms ?ms", ":mz ?ms"))
    console.click("Test over history")
    expect(page.locator(".error-note")).to_contain_text("no property :mz")
    console.write(RULE)
    console.click("Test over history")
    console.shows("20 matches in 40 events")
    console.role("textbox", "Name").fill("slow")
    console.click("Save")
    console.shows("No matches yet")

    console.visit("Streams")
    console.click("Matches", "tab")
    console.shows("No matches yet")
    slow = (("13:00", MARKUP, "home", 500), ("13:01", MARKUP, "home", 700))
    post(server, visits(*slow, ("13:30", "ann", "home", 1), ("12:50", "bob", "home", 900)))
    console.shows(f"{MARKUP} waited 700 ms")
    expect(stat(console, "Late events")).to_have_text("1")
    console.click("Rules", "tab")
    console.shows(f"{MARKUP} Slow twice")
    console.shows("2026-01-01 13:30:00")
    console.click("slow", "link")
    console.click("Late events", "tab")
    expect(console.role("region", "Late events")).to_contain_text("2026-01-01 12:50:00")

    def troubled(route):
        rule = route.fetch().json()
        rule["late_events"][0]["reason"] = "held"
        route.fulfill(json=rule | {"waiting": 3, "incomplete": 2})

    page.route("**/api/rules/slow", troubled)
    for text in "3 waiting for earlier ones", "2 incomplete windows left out", "Held aside until":
        console.shows(text)
    page.unroute_all(behavior="wait")

    console.visit("Streams")
    console.click("New synopsis", "link")
    console.write("kind: heavy\nof: :user")
    console.role("textbox", "Name").fill("users")
    console.click("Save")
    found = console.role("region", "Estimates").locator("tbody tr")
    expect(found.locator("td:nth-child(1)")).to_have_text(
        ["ann", MARKUP, "bob"], use_inner_text=True
    )
    expect(found.locator("td:nth-child(2)")).to_have_text(["44", "2", "2"])
    write(server.root, {"queries/busiest.rq": "ASK { GRAPH bol:synopsis:users { ?s ?p ?o } }"})
    console.click("Remove")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    console.shows("There would be no synopsis 'users'")
    console.click("Go ahead")
    console.shows("No synopses yet")

    renamed = visits(*((f"14:{n:02}", "ann", "home", n) for n in range(40)))
    post(server, renamed.replace(b'"user"', b'"user_name"'))
    console.click("Streams", "tab")
    console.shows("40 held")
    console.role("region", "Streams").get_by_role("link", name="Alert: ").first.click()
    expect(console.role("region", "The chosen alert")).to_contain_text("user_name")
    assert page.locator("main img").count() == 0

    console.visit("Sources")
    console.click("visits", "link")
    expect(console.role("link", "Show the stream")).to_be_visible()
