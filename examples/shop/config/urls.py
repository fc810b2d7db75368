from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from shop import views, webhooks

urlpatterns = [
    path("", views.home, name="home"),
    path("orders/<int:pk>/", views.order, name="order"),
    path("orders/<int:pk>/cancel/", views.cancel, name="cancel"),
    path("club/join/", views.join, name="join"),
    path("club/<int:pk>/pay/<int:month>/", views.pay_ahead, name="pay_ahead"),
    path("club/<int:pk>/leave/", views.leave, name="leave"),
    path("webhooks/carrier/", webhooks.carrier),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("console/", include("runs.urls")),
]
