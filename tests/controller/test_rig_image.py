from importlib.metadata import PackageNotFoundError

from testbed.controller import rig_image

INSTALLED = {"locust": "2.50", "numpy": "2.9.1+mkl", "scipy": "1.20", "paho-mqtt": "2.2", "ruff": "1"}
LISTED = [
    "locust>=2.32",
    "numpy>=1.26",
    "scipy>=1.11",
    'pyroute2>=0.9.4; sys_platform == "linux"',
    'paho-mqtt<3,>=2.1; extra == "mqtt"',
    'grpcio>=1; extra == "grpc"',
    'ruff; extra == "dev"',
]


def test_the_image_gets_what_a_rig_needs_in_versions_no_newer_than_the_clients(monkeypatch):
    def version(name):
        if name not in INSTALLED:
            raise PackageNotFoundError(name)
        return INSTALLED[name]

    monkeypatch.setattr(rig_image, "requires", lambda _: LISTED)
    monkeypatch.setattr(rig_image, "version", version)
    assert rig_image._requirements().split() == [
        "locust>=2.32,<=2.50",
        "numpy<=2.9.1",
        "pyroute2>=0.9.4",
        "paho-mqtt<3,>=2.1,<=2.2",
    ]
