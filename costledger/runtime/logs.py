from pythonjsonlogger.json import JsonFormatter


class Formatter(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(
            "%(levelname)s %(name)s %(message)s",
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp="time",
        )
        # Django attaches the request, whose text shows the query string.
        self._skip_fields.add("request")
