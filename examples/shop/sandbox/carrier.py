"""A stand-in for a carrier: an API for parcels, and a page on which you play the driver."""

import hmac
import json
from typing import Any

from aiohttp import ClientSession, web
from django.conf import settings
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

parcels: dict[int, dict[str, Any]] = {}
routes = web.RouteTableDef()


@routes.post("/parcels")
async def book(request: web.Request) -> web.Response:
    wanted = await request.json()
    number = 1001 + len(parcels)
    parcels[number] = {
        "number": number,
        "key": request.headers["Idempotency-Key"],
        "order": wanted["order"],
        "contents": wanted["contents"],
        "news": "",
        "recalled": 0,
    }
    return web.json_response(parcels[number], status=201)


@routes.get("/parcels")
async def list_parcels(request: web.Request) -> web.Response:
    return web.json_response(list(parcels.values()))


@routes.get("/parcels/{key}")
async def show(request: web.Request) -> web.Response:
    return web.json_response(_with_key(request))


@routes.delete("/parcels/{key}")
async def recall(request: web.Request) -> web.Response:
    parcel = _with_key(request)
    parcel["recalled"] += 1
    return web.json_response(parcel)


def _with_key(request: web.Request) -> dict[str, Any]:
    for parcel in parcels.values():
        if parcel["key"] == request.match_info["key"]:
            return parcel
    raise web.HTTPNotFound


@routes.get("/")
async def page(request: web.Request) -> web.Response:
    html = render_to_string("sandbox/carrier.html", {"parcels": list(parcels.values())[::-1]})
    return web.Response(text=html, content_type="text/html")


@routes.get("/style.css")
async def style(request: web.Request) -> web.FileResponse:
    return web.FileResponse(str(finders.find("shop/shop.css")))


@routes.post(r"/drive/{number:\d+}/{news:delivered|lost}")
async def drive(request: web.Request) -> web.Response:
    """Sends the webhook twice, as a real carrier sometimes does."""
    if not (parcel := parcels.get(int(request.match_info["number"]))):
        raise web.HTTPNotFound
    parcel["news"] = parcel["news"] or request.match_info["news"]
    event = {"id": f"parcel-{parcel['number']}", "type": parcel["news"], "order": parcel["order"]}
    body = json.dumps(event).encode()
    headers = {"Signature": hmac.new(settings.CARRIER_SECRET.encode(), body, "sha256").hexdigest()}
    url = f"http://127.0.0.1:{settings.SHOP_PORT}/webhooks/carrier/"
    async with ClientSession(raise_for_status=True) as session:
        for _ in range(2):
            await session.post(url, data=body, headers=headers)
    raise web.HTTPSeeOther("/")


app = web.Application()
app.add_routes(routes)
