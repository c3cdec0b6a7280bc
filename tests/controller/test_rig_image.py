from importlib.metadata import version

from testbed.controller import rig_image


def test_the_image_gets_the_drivers_that_are_installed_here_and_no_other_extra(monkeypatch):
    listed = [
        "locust>=2",
        'paho-mqtt>=2; extra == "mqtt"',
        'absent>=1; extra == "grpc"',
        'ruff; extra == "dev"',
    ]
    monkeypatch.setattr(rig_image, "requires", lambda _: listed)
    assert rig_image._requirements().split() == [
        f"{name}=={version(name)}" for name in ("locust", "paho-mqtt")
    ]
