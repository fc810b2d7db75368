"""The carrier's news. It may come early, twice, or after the order has been closed."""

import hmac
import json

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from runsconsole import client


@csrf_exempt
@require_POST
def carrier(request: HttpRequest) -> HttpResponse:
    expected = hmac.new(settings.CARRIER_SECRET.encode(), request.body, "sha256").hexdigest()
    if not hmac.compare_digest(expected.encode(), request.headers.get("Signature", "").encode()):
        return HttpResponse("The signature is wrong.", status=403)
    try:
        event = json.loads(request.body)
        client.signal(f"key:order-{event['order']}", str(event["type"]), id=event["id"])
    except client.NotFound:
        return HttpResponse("There is no such order.", status=404)
    except (client.Invalid, ValueError, KeyError, TypeError):
        return HttpResponse("An event is JSON with an id, a type and an order.", status=400)
    except client.Refused:
        return HttpResponse("The order is closed.")
    return HttpResponse(status=202)
