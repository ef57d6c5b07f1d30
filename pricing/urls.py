from django.urls import path

from pricing.api import PricingView

urlpatterns = [path("api/g/<guild>/analytics/pricing", PricingView.as_view())]
