"""The driver for each scheme that a URL may have."""

from typing import Any

from testbed.drivers.driver import Driver
from testbed.drivers.http.driver import HttpDriver

DRIVERS: dict[str, type[Driver[Any]]] = {"http": HttpDriver, "https": HttpDriver}
