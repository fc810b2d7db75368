"""A lookup says "absent" only when it has seen everything, and "found" only with a record."""

from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from runsconsole import ABSENT, NotSent
from runsconsole.effects import OutcomeUnknown, http_effect
from runsconsole.effects.http import fetch, new_client
from tests.support.operations import KnownSecret, operation

OURS, OTHER = {"id": 7, "invoice": "inv-1"}, {"id": 6, "invoice": "inv-0"}


def has_ours(reply):
    return "inv-1" in reply.text


def search(web, found=has_ours, query="customer=acme", **options):
    write = http_effect(
        "Search", url=web.url, lookup=f"{web.url}/c?{query}", found=found, **options
    )
    return write.lookup(operation(), credential=KnownSecret("token", "s3cret-value"))


def in_turn(*pages):
    """Each is a body, or a body and its headers."""
    pages = [page if isinstance(page, tuple) else (page, {}) for page in pages]
    return lambda handler: handler.answer(200, *pages.pop(0))


@pytest.mark.parametrize(
    ("page", "found"),
    [
        ([OTHER, OURS], has_ours),
        ({"data": [OTHER, OURS], "tags": ["a"]}, has_ours),
        ({"data": [OURS]}, lambda reply: bool(reply.json()["data"])),
        ({"data": [OURS]}, lambda reply: reply.json()["data"]),
        ({"data": [OURS]}, lambda reply: reply.json()["data"][0]["id"] == 7),
        ({"data": [OTHER, OURS]}, lambda reply: reply.json()["data"][1]),
        ({"totalCount": 1, "hits": {"all": [OURS]}}, lambda reply: reply.json()["totalCount"] > 0),
        ({"data": OURS}, lambda reply: reply.json()["data"] is not None),
        (OURS, lambda reply: reply.json() is not None),
    ],
)
def test_a_search_gives_the_record_and_not_its_page(web, page, found):
    web.reply = in_turn(page)
    assert search(web, found).json() == OURS


def test_a_record_with_a_list_of_its_own_stays_whole(web):
    order = {"id": 7, "count": 1, "lines": [{"id": 1}]}
    web.reply = in_turn(order)
    assert search(web, lambda reply: reply.json() is not None).json() == order


def test_two_matches_are_for_a_person(web):
    web.reply = in_turn([OURS, OURS | {"id": 8}])
    with pytest.raises(OutcomeUnknown, match="2 records match"):
        search(web)


@pytest.mark.parametrize("said", [None, [], {}, "", 0])
def test_an_empty_answer_from_found_is_cannot_tell(web, said):
    web.reply = in_turn([])
    assert search(web, lambda reply: said) is None


@pytest.mark.parametrize("said", [False, ABSENT])
def test_only_a_plain_no_from_found_is_absent(web, said):
    web.reply = in_turn([])
    assert search(web, lambda reply: said) is ABSENT


@pytest.mark.parametrize(
    "first",
    [
        ([OTHER], {"Link": '</c?page=1>; rel="first", </c?page=2>; rel="next"'}),
        {"results": [OTHER], "count": 2, "next": "/c?page=2"},
        {"data": [OTHER], "_links": {"next": {"href": "?page=2"}}},
        {"value": [OTHER], "@odata.nextLink": "/c?page=2"},
    ],
)
def test_a_search_is_read_to_its_last_page(web, first):
    web.reply = in_turn(first, [OURS], first, [OTHER])
    assert search(web).json() == OURS
    assert search(web) is ABSENT
    assert [request.path for request in web.seen] == ["/c?customer=acme", "/c?page=2"] * 2
    assert {request.headers["Authorization"] for request in web.seen} == {"Bearer s3cret-value"}


@pytest.mark.parametrize(
    "page",
    [
        {"data": [OTHER], "has_more": True},
        {"items": [OTHER], "nextPageToken": "abc"},
        {"items": [OTHER], "meta": {"total_count": 2}},
        {"items": [OTHER], "total_pages": 2},
        ([OTHER], {"X-Total-Count": "2"}),
        [OTHER] * 20,
        {"count": 25, "items": [OTHER] * 25},
        [OTHER] * 3,
    ],
)
def test_a_page_that_may_not_be_the_last_proves_nothing(web, page):
    web.reply = in_turn(page)
    with pytest.raises(OutcomeUnknown, match="Give next_page="):
        search(web, query="limit=3")


@pytest.mark.parametrize(
    "page",
    [
        [OTHER] * 12,
        {"data": [OTHER] * 20, "has_more": False},
        {"results": [OTHER] * 20, "count": 20, "next": None},
        {"items": [], "limit": 0, "total": 0},
    ],
)
def test_a_last_page_without_the_write_shows_it_absent(web, page):
    web.reply = in_turn(page)
    assert search(web) is ABSENT


def test_next_page_gives_the_query_of_the_page_after(web):
    def after(reply):
        page = reply.json()
        return {"starting_after": page["data"][-1]["id"]} if page["has_more"] else None

    web.reply = in_turn({"data": [OTHER], "has_more": True}, {"data": [], "has_more": False})
    assert search(web, next_page=after) is ABSENT
    assert web.seen[1].path == "/c?customer=acme&starting_after=6"


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_pages_are_read_until_one_is_empty(web, first):
    def numbered(handler):
        number = int(parse_qs(urlsplit(handler.path).query).get("page", [first])[0])
        handler.answer(200, pages[number - first])

    web.reply, pages = numbered, [[OTHER], [OURS], []]
    assert search(web, next_page="page").json() == OURS
    pages[1] = [OTHER]
    assert search(web, next_page="page") is ABSENT


def test_a_search_stays_with_its_receiver_and_ends(web):
    elsewhere = web.url.replace("127.0.0.1", "localhost")
    for address, cause in ((f"{elsewhere}/c", "another host"), ("/c?customer=acme", "circle")):
        web.reply = in_turn({"items": [], "next": address})
        with pytest.raises(OutcomeUnknown, match=cause):
            search(web)
    assert len(web.seen) == 2


@pytest.mark.parametrize(
    ("body", "headers"),
    [("", {}), ([], {}), ({"data": None}, {}), ("<p>Log in</p>", {"Content-Type": "text/html"})],
)
def test_a_200_without_a_record_is_not_found(web, body, headers):
    web.reply = in_turn((body, headers))
    with pytest.raises(OutcomeUnknown, match="no record"):
        http_effect("Charge", url=web.url, lookup=web.url + "/c/{key}").lookup(operation())


@pytest.mark.parametrize("kept", ["key-1", '"key-1"'])
def test_a_key_is_found_and_undone_whether_or_not_the_receiver_kept_its_quotes(web, kept):
    web.reply = lambda it: it.answer(200 if unquote(it.path) == f"/c/{kept}" else 404, OURS)
    address = web.url + "/c/{key}"
    write = http_effect("Charge", url=web.url, lookup=address, undo=address)

    assert write.lookup(operation()).json() == OURS
    assert write.lookup(operation("key-2")) is ABSENT
    with new_client() as client:
        assert fetch(operation(), client, client.build_request("GET", f"{web.url}/c/key-1")).json()
    write.compensation(operation("undo-1", undoes="key-1"))
    assert (web.seen[-1].method, unquote(web.seen[-1].path)) == ("DELETE", f"/c/{kept}")


@pytest.mark.parametrize("address", ["/c/{key}", "/c/{result.id}"])
def test_an_undo_is_looked_up_by_the_write_that_it_undoes(web, address):
    status = "paid"
    web.reply = lambda it: (
        it.answer(200, {"id": "key-1", "status": status})
        if it.path in ("/", "/c/key-1")
        else it.answer(404, "")
    )
    write = http_effect(
        "Charge",
        url=web.url,
        undo=web.url + address,
        undo_lookup=web.url + address,
        undo_found=lambda reply: reply.json()["status"] == "cancelled",
        bare_key=True,
    )
    undo = operation("undo-1", undoes="key-1", result=write(operation()))

    assert write.compensation.lookup(undo) is ABSENT
    status = "cancelled"
    assert write.compensation.lookup(undo).json()["status"] == "cancelled"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"undo_lookup": "/c/{key}/refund"}, "needs undo="),
        ({"undo": "/c/{key}", "undo_found": bool}, "needs undo_lookup="),
        ({"undo": "/c/{key}", "undo_lookup": "/c/{key}"}, "no sign of its undo"),
        ({"undo": "/c/{key}", "undo_lookup": "/refunds?of={key}"}, "Give undo_found="),
    ],
)
def test_an_undos_lookup_that_could_mislead_is_refused(options, said):
    with pytest.raises(ValueError, match=said):
        http_effect("Charge", base_url=str, url="/c", **options)


def test_a_receiver_that_allows_no_quotes_in_a_key_holds_nothing_under_one(web):
    web.reply = lambda handler: handler.answer(422 if "%22" in handler.path else 404, "")
    write = http_effect("Charge", url=web.url, lookup=web.url + "/c/{key}")
    assert write.lookup(operation()) is ABSENT


def test_an_undo_by_key_waits_while_the_receiver_cannot_say_how_it_kept_it(web):
    web.reply, address = (503, "", {}), web.url + "/c/{key}"
    write = http_effect("Charge", url=web.url, lookup=address, undo=address)
    with pytest.raises(NotSent):
        write.compensation(operation("undo-1", undoes="key-1"))
    assert [request.method for request in web.seen] == ["GET"]
