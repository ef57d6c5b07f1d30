"""What a view asks of the process. The server reads this before the body, and before Django runs."""

from collections.abc import Callable
from typing import Any, TypeVar

from costledger.http.bodies import MAX_REQUEST_BYTES
from costledger.http.threads import Work

View = TypeVar("View")

MAX_FORM_BYTES = 2**20
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def takes_files(file_bytes: int) -> Callable[[View], View]:
    """For a page whose form carries files of this size in all."""
    return _marking("max_body_bytes", min(file_bytes + MAX_FORM_BYTES, MAX_REQUEST_BYTES))


def heavy(method: str) -> Callable[[View], View]:
    """For a view that computes for long on this method. Few such run at once."""
    return _marking("heavy_method", method)


def _marking(name: str, value: object) -> Callable[[View], View]:
    def mark(view: View) -> View:
        setattr(view, name, value)
        return view

    return mark


def is_api(view: Any) -> bool:
    return hasattr(view, "cls")  # As Django REST framework marks its views.


def takes_body(view: Any, method: str) -> bool:
    if not is_api(view):
        return method == "POST"
    return method.lower() in view.cls.http_method_names and hasattr(view.cls, method.lower())


def max_body_bytes(view: Any) -> int:
    return MAX_REQUEST_BYTES if is_api(view) else getattr(view, "max_body_bytes", MAX_FORM_BYTES)


def work_of(view: Any, method: str) -> Work:
    if getattr(getattr(view, "cls", view), "heavy_method", None) == method:
        return Work.HEAVY
    return Work.READ if method in SAFE_METHODS else Work.WRITE
