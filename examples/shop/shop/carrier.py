"""Books parcels with the carrier, and calls them back."""

from django.conf import settings

from runsconsole.effects import http_effect

book_parcel = http_effect(
    "Book a parcel",
    describe="Parcel for order {order}",
    base_url=lambda: settings.CARRIER_URL,
    url="/parcels",
    bare_key=True,
    lookup="/parcels/{key}",
    undo="/parcels/{key}",
    undo_lookup="/parcels/{key}",
    undo_found=lambda reply: reply.json()["recalled"] > 0,
    timeout=10,
)
