from django.apps import AppConfig


class PricingConfig(AppConfig):
    name = "pricing"

    def ready(self) -> None:
        from guilds.providers import list_prices_wanted
        from pricing.catalogue.updating import install_if_missing

        list_prices_wanted.connect(install_if_missing)
