"""An API gives all of its records, or an error."""

import pytest

from bolster.errors import InvalidInput
from tests.remote.mocks import Reply, ids, over, refusal, things
from tests.support import rows

ALL = list("abcde")


def part(start):
    return things(*ALL[start : start + 2])


def by_next(request):
    at = int(request.query.get("at", 0))
    return {"data": part(at), "links": {"next": f"?at={at + 2}" if at < 4 else None}}


def by_relation(request):
    at = int(request.query.get("at", 0))
    links = [{"rel": "self", "href": "/"}, {"rel": "next", "href": f"/x?at={at + 2}"}]
    return {"data": part(at), "links": links[: 1 + (at < 4)]}


def by_odata(request):
    at = int(request.query.get("at", 0))
    return {"data": part(at)} | ({"@odata.nextLink": f"x?at={at + 2}"} if at < 4 else {})


def by_header(request):
    at = int(request.query.get("at", 0))
    link = f'</x>; title="a=b, rel=next"; rel=first, </x?at={at + 2}&f=a;b,c>; rel="next last"'
    return Reply({"data": part(at)}, headers={"Link": link if at < 4 else None})


def by_cursor(request):
    """The second page is empty, and the cursors need escaping."""
    cursors = [None, "a+b/c=", "&x=1 #", "é"]
    at = cursors.index(request.query.get("after"))
    return {"data": [part(0), [], part(2), part(4)][at], "next_cursor": [*cursors, ""][at + 1]}


def by_last_id(request):
    at = ALL.index(request.query["after"]) + 1 if "after" in request.query else 0
    return {"data": part(at), "has_more": at < 4}


def by_page(first):
    return lambda request: {"data": part(2 * (int(request.query["p"]) - first))}


def by_offset(request):
    """It gives fewer than it was asked for."""
    assert request.query["limit"] == "100"
    return {"data": part(int(request.query["o"])), "total": 5, "limit": 2}


def clamped(request):
    return {"data": part(min(2 * int(request.query["p"]), 4)), "n": 5}


@pytest.mark.parametrize(
    ("route", "paginate"),
    [
        (by_next, {"next": "links.next"}),
        (by_relation, {"next": "links.next.href"}),
        (by_odata, {"next": "@odata.nextLink"}),
        (by_header, "link_header"),
        (by_cursor, {"cursor": "next_cursor", "parameter": "after"}),
        (by_last_id, {"cursor": "data.-1.id", "parameter": "after", "more": "has_more"}),
        (by_page(1), {"page": "p", "start": 1}),
        (by_page(0), {"page": "p", "start": 0}),
        (by_offset, {"offset": "o"}),
        (clamped, {"page": "p", "start": 0, "total": "n"}),
    ],
)
def test_every_page_is_read_once(tmp_path, api, route, paginate):
    api.routes["/x"] = route
    read = {"records": "data", "paginate": paginate, "view": "?row :string ?id"}
    opened = over(tmp_path, f"{api.url}/x?limit=100", **read)
    assert sorted(rows(opened.query("SELECT ?id { ?row :string ?id }"))) == [(x,) for x in ALL]


def test_csv_by_offset(tmp_path, api):
    def route(request):
        at = int(request.query["$offset"])
        return "id;note\n" + "".join(f'{each};"two\nlines"\n' for each in ALL[at : at + 2])

    api.routes["/x.csv"] = route
    assert ids(over(tmp_path, f"{api.url}/x.csv", paginate={"offset": "$offset"})) == ALL


def test_no_records_is_an_empty_answer(tmp_path, api):
    api.routes["/x"] = {"data": []}
    assert ids(over(tmp_path, f"{api.url}/x", records="data", paginate={"offset": "o"})) == []


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply({"data": part(0)}, headers={"Link": "</y>; rel=next"}), 'to "link_header"'),
        (Reply({"data": part(0)}, headers={"X-Total-Count": 5}), "X-Total-Count is 5, and 2 came"),
        ({"data": part(0), "next": "/y"}, '{"next": "next"}'),
        ({"data": part(0), "_links": {"next": {"href": "/y"}}}, '{"next": "_links.next.href"}'),
        ({"data": part(0), "link": [{"relation": "next", "url": "/y"}]}, "link.next.url"),
        ({"data": part(0), "@odata.nextLink": "x?skip=2"}, '{"next": "@odata.nextLink"}'),
        ({"data": part(0), "nextPageToken": "abc"}, "'nextPageToken'"),
        ({"data": part(0), "meta": {"has_more": True}}, "'meta.has_more'"),
        ({"data": part(0), "total": 5, "offset": 0}, "'total' is 5"),
        ({"data": part(0), "total_pages": 3}, "'total_pages' is 3"),
        (Reply({"data": part(0)}, headers={"Content-Range": "0-1/5"}), "Content-Range is 5"),
        (Reply({"data": part(0)}, headers={"X-Total": 5}), "X-Total is 5"),
        (Reply({"data": part(0)}, headers={"X-Next-Page": 2}), "X-Next-Page"),
        ({"data": part(0), "meta": {"total": 5}}, "'meta.total' is 5"),
        ({"data": part(0), "pagination": {"pages": 3}}, "'pagination.pages' is 3"),
        ({"data": part(0), "count": 5}, "'count' is 5"),
        ({"data": part(0), "offset": "itr1/rec2"}, "'offset'"),
        ({"data": part(0), "cursor": "abc"}, "'cursor'"),
        ({"data": part(0), "isLast": False}, "'isLast'"),
        ({"data": part(0), "has_more": "true"}, "'has_more'"),
        ({"data": None, "status": "error"}, "reports an error"),
    ],
)
def test_a_reply_that_announces_more_is_never_the_answer(tmp_path, api, reply, said):
    api.routes["/x"] = reply
    assert said in refusal(over(tmp_path, f"{api.url}/x", records="data"))


@pytest.mark.parametrize(
    ("body", "read", "said"),
    [
        ({"data": {"after": "t3", "list": part(0)}}, {"records": "data.list"}, "'data.after'"),
        ([{"page": 1, "total": 5}, part(0)], {"records": "$[1]"}, "'0.total' is 5"),
        ("<r><IsTruncated>true</IsTruncated><i id='a'/></r>", {"format": "xml"}, "IsTruncated"),
        (
            "<r><i id='a'/><resumptionToken n='1'>x</resumptionToken></r>",
            {"format": "xml"},
            "Token",
        ),
    ],
)
def test_other_envelopes_announce_more_too(tmp_path, api, body, read, said):
    api.routes["/x"] = body
    assert said in refusal(over(tmp_path, f"{api.url}/x", **{"records": "i", **read}))


def test_a_body_too_large_to_parse_still_announces_more(tmp_path, api, monkeypatch):
    monkeypatch.setattr("bolster.sources.remote.pages._LARGEST_PAGE", 1000)
    api.routes["/x"] = {"data": things(*range(20_000)), "next": "/y"}
    assert '{"next": "next"}' in refusal(over(tmp_path, f"{api.url}/x", records="data"))


def test_xml_pages_by_their_atom_links(tmp_path, api):
    feed = "<feed>{}<entry><id>{}</id></entry></feed>".format
    api.routes["/x.xml"] = feed('<link href="/y?a=1&amp;b=2" rel="next"/>', "a")
    api.routes["/y"] = lambda request: feed("", request.query["b"])
    assert "link_header" in refusal(over(tmp_path / "a", f"{api.url}/x.xml", records="entry"))
    opened = over(tmp_path / "b", f"{api.url}/x.xml", records="entry", paginate="link_header")
    assert ids(opened) == ["2", "a"]


@pytest.mark.parametrize(
    ("body", "read"),
    [
        ({"data": part(0), "next": None, "has_more": False, "total": 99}, {"records": "data"}),
        ({"data": part(0), "count": 2, "offset": "0", "last": True}, {"records": "data"}),
        ({"data": part(0), "status": "fail"}, {"records": "data"}),
        ({"x": {"id": "a", "marker": "red"}, "y": {"id": "b", "last": False}}, {"records": "$.*"}),
        ([{"id": "a", "next": "/b"}, {"id": "b"}], {}),
        ({"data": part(0), "next": "/y"}, {"records": "data", "paginate": "first_only"}),
        (
            {"data": part(0), "total_count": 9},
            {"records": "data", "paginate": {"next": "next", "total": None}},
        ),
    ],
)
def test_replies_that_are_read_as_they_are(tmp_path, api, body, read):
    api.routes["/x"] = body
    assert ids(over(tmp_path, f"{api.url}/x", **read)) == ["a", "b"]


def then(second):
    return lambda request: second if request.query else {"data": part(0), "next": "?p=2"}


def endless(request):
    return {"data": things(request.target), "next": f"?{request.target.count('1') * '1'}1"}


def numbered(*replies):
    return lambda request: replies[int(request.query["p"])]


NEXT, PAGE = {"next": "next"}, {"page": "p", "start": 0}


@pytest.mark.parametrize(
    ("route", "paginate", "said"),
    [
        (then(Reply(status=500)), NEXT, "(page 2) answered 500"),
        (then(Reply(status=404)), NEXT, "(page 2) answered 404"),
        (then({"error": "quota", "data": None}), NEXT, "(page 2) reports an error"),
        (then({"message": "slow down"}), NEXT, "(page 2) has no list of records"),
        (then('{"data": [{"id": "c"}'), NEXT, "(page 2) has no list of records"),
        (then({"data": part(2), "next": "/x"}), NEXT, "leads back to an earlier page"),
        (then({"data": part(2), "next": "file:///x"}), NEXT, "no HTTP URL"),
        (then({"data": part(2), "total_count": 5}), NEXT, "'total_count' is 5, and 4 came"),
        (then({"data": part(2), "n": 5}), NEXT | {"total": "n"}, "announces 5 records, and gave 4"),
        (numbered({"data": part(0), "total_count": 5}, {"data": []}), PAGE, "is 5, and 2 came"),
        (numbered({"data": part(0), "total_pages": 3}, {"data": []}), PAGE, "is 3, and 2 came"),
        (numbered({"data": part(0)}, {"data": [], "has_more": True}), PAGE, "as `more`"),
        (numbered({"data": part(0), "has_more": True}, Reply(status=204)), PAGE, "'has_more'"),
        (numbered({"data": part(0)}, {"data": None, "status": "error"}), PAGE, "reports an error"),
        (endless, NEXT | {"max_pages": 4}, "has over 4 pages"),
        ({"data": part(0)}, {"page": "ignored", "start": 1}, "(page 2) repeats page 1"),
        ({"data": part(0), "c": "1"}, {"cursor": "c", "parameter": "c"}, "repeats page 1"),
        (by_next, NEXT, "Did you mean 'links.next'?"),
        (by_next, "link_header", '{"next": "links.next"}'),
        (by_header, NEXT, 'to "link_header"'),
        (by_relation, {"next": "links.next"}, "is no link or cursor"),
        ({"data": part(0), "m": True}, NEXT | {"more": "m"}, "announces more"),
    ],
)
def test_a_read_that_cannot_be_whole_fails(tmp_path, api, route, paginate, said):
    api.routes["/x"] = route
    opened = over(tmp_path, f"{api.url}/x", records="data", paginate=paginate, retries=0)
    assert said in refusal(opened)


@pytest.mark.parametrize(
    ("read", "said"),
    [
        ({"paginate": "yes"}, "Write link_header"),
        ({"paginate": {"next": "a", "offset": "o"}}, "Give one of"),
        ({"paginate": {"cursor": "a"}}, "with `parameter`"),
        ({"paginate": {"page": "p"}}, "Give `start`"),
        ({"paginate": {"nxt": "a"}}, "Did you mean 'next'?"),
        ({"max_age": "soon"}, "as in 30s, 5m"),
        ({"timeout": 0}, "greater than 0"),
        ({"s3": {"region": "x"}}, "only for a read.url that starts with s3://"),
        ({"headers": {"A": "b\r\nC: d"}}, "one line"),
    ],
)
def test_wrong_keys_are_refused(tmp_path, api, read, said):
    with pytest.raises(InvalidInput) as caught:
        ids(over(tmp_path, f"{api.url}/x", **read))
    assert said in str(caught.value)
    assert api.requests == []
