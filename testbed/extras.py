"""Libraries that only some scenarios need."""

from importlib import import_module

from testbed.errors import InputError

_EXTRAS = {
    "jiwer": "scores",
    "sacrebleu": "scores",
    "soundfile": "media",
    "PIL": "media",
    "pyarrow": "parquet",
    "openpyxl": "xlsx",
    "websocket": "websocket",
    "grpc": "grpc",
    "grpc_tools": "grpc",
    "grpc_reflection": "grpc",
    "paho.mqtt": "mqtt",
}
_PACKAGES = {"PIL": "pillow", "websocket": "websocket-client", "paho.mqtt": "paho-mqtt"}
_PACKAGES |= {"grpc": "grpcio", "grpc_tools": "grpcio-tools", "grpc_reflection": "grpcio-reflection"}
OF_DRIVERS = ("websocket", "grpc", "mqtt")  # The extras that a rig needs too.


def require(module: str, purpose: str) -> None:
    try:
        import_module(module)
    except (ImportError, OSError) as error:
        package = _PACKAGES.get(module, module)
        install = f"pip install 'lowres-testbed[{_EXTRAS[module]}]'"
        raise InputError(f"{purpose} needs {package} ({error}); install it with: {install}") from error
