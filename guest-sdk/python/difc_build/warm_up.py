"""Work that frameworks leave for a first request. Here every request may be a first."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

ENCODINGS = ("ascii", "idna", "latin_1", "unicode_escape", "utf_8_sig")


def import_often_used() -> None:
    for name in ("_strptime", *(f"encodings.{name}" for name in ENCODINGS)):
        import_module(name)


def steps(application: Any) -> Iterator[Callable[[], object]]:
    """Each only fills a cache, and runs none of the app's views."""
    if "flask" in sys.modules and isinstance(application, sys.modules["flask"].Flask):
        yield application.url_map.update
        for name in application.jinja_env.list_templates():
            yield partial(application.jinja_env.get_template, name)
    if "django.core.wsgi" in sys.modules:
        yield lambda: import_module("django.urls").get_resolver().reverse_dict
        yield lambda: import_module("django.utils.timezone").get_default_timezone()
        yield lambda: [
            backend.engine.template_context_processors
            for backend in import_module("django.template").engines.all()
        ]
