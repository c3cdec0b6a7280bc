"""The real worker and `verify`, against Mosquitto."""

import io
import shutil
import socket
import subprocess
import sys
from collections import Counter

import pytest

from testbed.errors import InputError
from testbed.rig.control import Control
from testbed.rig.subscription import Subscription
from testbed.spec.verify import Verify
from tests.support.host import wait_until
from tests.support.runs import needs_root
from tests.support.runs import play as run
from tests.support.workers import begin, play, results

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
needs_mosquitto = pytest.mark.skipif(
    not (MOSQUITTO and shutil.which("mosquitto_sub")), reason="needs mosquitto and mosquitto-clients"
)
OPEN = "user root\nallow_anonymous true\n"


class Broker:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"mqtt://app:{self.port}"

    def start(self, settings=OPEN):
        (self._folder / "conf").write_text(f"listener {self.port} 127.0.0.1\n{settings}")
        self.process = subprocess.Popen([MOSQUITTO, "-c", "conf"], cwd=self._folder)
        self._stack.enter_context(self.process)
        self._stack.callback(self.process.kill)
        wait_until(self._listens, 30)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def subscribe(self, topic):
        verify = Verify(url=f"{self.url}/{topic}")
        control = Control(io.BytesIO())
        subscription = Subscription(
            control, verify, lambda: socket.create_connection(("127.0.0.1", self.port)), 10
        )
        self._stack.callback(subscription.close, 0)
        return lambda: subscription.payloads(10)


@pytest.fixture
def broker(tmp_path, stack):
    return Broker(tmp_path, stack)


@needs_mosquitto
@pytest.mark.parametrize(("qos", "connection"), [(0, "new"), (0, "reuse"), (1, "reuse"), (2, "new")])
def test_each_message_arrives_once(broker, start, qos, connection):
    heard = broker.start().subscribe("clinic/#")
    keys = {
        "url": broker.url + "/clinic/{{ id }}",
        "json": {"id": "{{ id }}"},
        "rate": "300/s",
        "duration": 0.1,
    }
    events = play(start(**keys, qos=qos, connection=connection))
    assert [event.get("status") for event in events] == [200] * 30
    wait_until(lambda: len(heard()) >= 30, 30)
    assert sorted(heard()) == sorted(f'{{"id":"load-{number}"}}' for number in range(30))


@needs_mosquitto
def test_a_large_file_is_sent_over_tls_by_a_user_with_a_password(broker, start, certificate, tmp_path):
    (tmp_path / "photo").write_bytes(bytes(8 * 2**20))
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", "users", "nurse", "right"], cwd=tmp_path, check=True, timeout=60
    )
    broker.start("user root\ncertfile crt\nkeyfile key\npassword_file users\n")
    keys = {"url": broker.url.replace("mqtt", "mqtts") + "/photos", "body": {"file": "photo"}}
    assert "certificate refused" in play(start(**keys))[0]["error"]
    for password, status in (("right", 200), ("wrong", 403)):
        account = {"username": "nurse", "password": password}
        assert play(start(**keys, ca="crt", headers=account))[0]["status"] == status


@needs_mosquitto
def test_a_kept_client_reconnects_and_sends_what_it_held(broker, start):
    heard = broker.start().subscribe("readings")
    worker = start(url=broker.url + "/readings", body="{{ id }}", rate="5/s", duration=2, connection="reuse")
    begin(worker)
    wait_until(heard, 30)
    broker.process.kill()
    broker.process.wait()
    broker.start()
    assert [(event.get("status"), event["attempts"]) for event in results(worker)] == [(200, 1)] * 10


def test_a_broker_that_was_never_reached_is_an_error_at_once(broker, start):
    events = play(start(url=broker.url + "/readings", connection="reuse", rate="2/s"))
    assert [event["error"] for event in events] == ["connection refused"] * 2


def test_a_subscriber_that_came_late_counts_nothing_as_lost():
    def refuse():
        raise ConnectionRefusedError(111, "Connection refused")

    subscription = Subscription(Control(io.BytesIO()), Verify(url="mqtt://app/a"), refuse, 0)
    with pytest.raises(ValueError, match="could not subscribe before the first request"):
        subscription.payloads(0)
    assert not subscription.close(0)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"url": "mqtt://app"}, "needs a topic"),
        ({"url": "mqtt://app/a/#"}, "cannot publish to 'a/#'"),
        ({"url": "mqtt://app/a?qos=1"}, "`qos` is a key of its own"),
        ({"url": "mqtt://nurse:pw@app/a"}, "as username and password"),
        ({"url": "http://app/", "qos": 0}, "is only for a URL that begins with mqtt://"),
        ({"qos": 3}, "less than or equal to 2"),
        ({"headers": {"Authorization": "a"}}, "no headers but"),
        ({"answer": "$.a"}, "says nothing that could be read"),
        ({"dataset": "clips.csv", "body": "{{ input }}"}, "has `expected` answers"),
        ({"verify": {"url": "mqtt://app/a/#/b"}}, "a last # all"),
        ({"verify": {"url": "http://app/"}}, "'ids' is missing"),
    ],
)
def test_mistakes_are_found_before_anything_starts(workload, clip, keys, complaint):
    with pytest.raises((ValueError, InputError), match=complaint):
        workload(**{"url": "mqtt://app/a"} | keys)


def test_a_missing_library_names_its_extra(workload, monkeypatch):
    monkeypatch.setitem(sys.modules, "paho.mqtt", None)
    with pytest.raises(InputError, match=r"needs paho-mqtt .*lowres-testbed\[mqtt\]"):
        workload(verify={"url": "mqtt://app/a"})


@needs_root
@needs_mosquitto
def test_what_a_power_cut_loses_and_doubles_matches_a_subscriber_s_own_count(tmp_path):
    """The edge broker queues for the cloud's. It sends again what it had saved, and loses what it had not."""
    (tmp_path / "cloud.conf").write_text(f"listener 1883\n{OPEN}")
    bridge = "connection up\naddress hub:1883\ntopic # out 1\nrestart_timeout 1\nnotifications false\n"
    saving = "persistence true\npersistence_location ./\npid_file edge.pid\n"
    (tmp_path / "edge.conf").write_text(f"listener 1883\n{OPEN}{saving}{bridge}")
    hub = {"command": [MOSQUITTO, "-c", "cloud.conf"], "site": "cloud", "ready": {"port": 1883}}
    counter = {"command": "mosquitto_sub -h hub -t readings -q 2", "site": "cloud", "depends_on": ["hub"]}
    edge = {"command": [MOSQUITTO, "-c", "edge.conf"], "depends_on": ["hub", "counter"]}
    load = {"url": "mqtt://edge/readings", "body": "{{ id }}", "rate": "10/s", "arrivals": "even"}
    load |= {"deadline": "1s", "verify": {"url": "mqtt://hub/#", "within": "5s"}}
    timeline = [
        {"name": "first", "at": "0.5s", "for": "1s", "fault": "outage"},
        {
            "at": "1s",
            "fault": "exec",
            "service": "edge",
            "command": ["sh", "-c", "kill -USR1 $$(cat edge.pid)"],
        },
        {"name": "second", "at": "4s", "for": "1.5s", "fault": "outage"},
        {"at": "4.8s", "for": "0.5s", "fault": "power_cut", "site": "device"},
    ]
    services = {"hub": hub, "counter": counter, "edge": edge}
    played = run(tmp_path, {"services": services, "load": load, "timeline": timeline, "duration": "6s"})
    counted = Counter(line.split()[-1] for line in played.log("counter").splitlines() if "load-" in line)
    acknowledged = {event["id"] for event in played.events("request") if event.get("status") == 200}
    lost, doubled = len(acknowledged - counted.keys()), sum(count > 1 for count in counted.values())
    metrics = played.stressed["metrics"]
    assert (metrics["lost_writes"], metrics["duplicate_writes"]) == (lost, doubled), played.output
    assert lost and doubled
