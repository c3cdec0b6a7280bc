import pytest

from testbed.load.prepare import prepare_workloads
from testbed.scenario.load import Load
from testbed.scenario.plan import Condition


@pytest.fixture
def condition(tmp_path):
    def make(duration=1.0, warmup=0.0, **keys):
        load = Load.from_typed({"url": "http://app/", "rate": "1/s", "arrivals": "even"} | keys, tmp_path)
        nothing = {"sites": {}, "links": {}, "services": {}, "faults": [], "gates": []}
        return Condition(name="stressed", loads=[load], warmup=warmup, duration=duration, **nothing)

    return make


@pytest.fixture
def workload(condition):
    return lambda seed=0, **keys: prepare_workloads(condition(**keys), seed)[0]
