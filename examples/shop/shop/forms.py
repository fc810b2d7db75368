import uuid
from collections.abc import Iterator
from typing import Any

from django import forms

from shop.models import Product


class OrderForm(forms.Form):
    """A quantity for each product."""

    form_id = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.products = {f"product_{each.pk}": each for each in Product.objects.all()}
        for name, product in self.products.items():
            self.fields[name] = forms.IntegerField(
                label=product.name, min_value=0, max_value=99, initial=0, required=False
            )

    def rows(self) -> Iterator[tuple[Product, forms.BoundField]]:
        return ((product, self[name]) for name, product in self.products.items())

    def quantities(self) -> dict[Product, int]:
        chosen = {product: self.cleaned_data.get(name) for name, product in self.products.items()}
        return {product: quantity for product, quantity in chosen.items() if quantity}

    def clean(self) -> None:
        if not (self.errors or self.quantities()):
            raise forms.ValidationError("Choose at least one product.")
