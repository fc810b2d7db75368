from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from runsconsole import client
from shop import services
from shop.forms import OrderForm
from shop.models import Customer, Order, Subscription


@login_required
def home(request: HttpRequest) -> HttpResponse:
    customer = Customer.objects.filter(user=request.user).first()
    if customer is None:  # Staff work in the console.
        return redirect("/console/")
    form = OrderForm(request.POST or None)
    if form.is_valid():
        form_id = form.cleaned_data["form_id"]
        return redirect(services.place_order(customer, form.quantities(), form_id))
    plan = customer.subscriptions.last()
    paid = plan and plan.payments.filter(refunded=False).last()
    context = {
        "form": form,
        "orders": customer.orders.all()[:20],
        "cards": customer.cards.all(),
        "price": settings.MONTHLY_PRICE,
        "plan": plan,
        "paid": paid,
        "paid_until": paid and plan.end_of(paid.month),
    }
    return render(request, "shop/home.html", context)


@login_required
def order(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Order, pk=pk, customer__user=request.user)
    stage = services.stage_of(found) if found.status == Order.Status.OPEN else ""
    return render(request, "shop/order.html", {"order": found, "stage": stage})


@login_required
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Order, pk=pk, customer__user=request.user)
    try:
        services.cancel_order(found)
    except client.Refused:
        messages.info(request, "This order is closed, or is being cancelled already.")
    else:
        messages.info(request, "We are cancelling your order.")
    return redirect(found)


@login_required
@require_POST
def join(request: HttpRequest) -> HttpResponse:
    services.subscribe(get_object_or_404(Customer, user=request.user))
    messages.info(request, "Welcome to the club. We are billing your first month.")
    return redirect("home")


@login_required
@require_POST
def pay_ahead(request: HttpRequest, pk: int, month: int) -> HttpResponse:
    return _tell(request, pk, f"pay month {month}", f"We are billing month {month}.")


@login_required
@require_POST
def leave(request: HttpRequest, pk: int) -> HttpResponse:
    return _tell(request, pk, "leave", "We are ending your subscription.")


def _tell(request: HttpRequest, pk: int, news: str, answer: str) -> HttpResponse:
    plan = get_object_or_404(Subscription, pk=pk, customer__user=request.user)
    try:
        services.tell_subscription(plan, news)
    except client.Refused:
        answer = "This subscription has ended."
    messages.info(request, answer)
    return redirect("home")
