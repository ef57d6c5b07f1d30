from django.urls import path

from pricing.api import PricingView

urlpatterns = [path("api/g/<str:guild>/analytics/pricing", PricingView.as_view())]
