import stripe
from django.apps import AppConfig
from django.conf import settings


class ShopConfig(AppConfig):
    name = "shop"

    def ready(self) -> None:
        stripe.api_base, stripe.api_key = settings.STRIPE_URL, settings.STRIPE_KEY
        # The engine does the retries, and looks for the charge before each.
        stripe.max_network_retries = 0
        stripe.default_http_client = stripe.new_default_http_client(timeout=10)
