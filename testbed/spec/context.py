"""The one vocabulary of context tags: those that people state, and those that a test's conditions earn."""

from testbed.spec.hardware import Hardware
from testbed.spec.links import Shape

# What no run can show, so a scenario states it under `card.context.tags`.
STATED_TAGS = {
    "rural": "Villages and small towns",
    "remote": "Far from roads, repairs and technical help",
    "urban": "Cities and their outskirts",
    "humanitarian": "Camps, conflicts and disaster response",
    "health": "Clinics and community health",
    "agriculture": "Farming, livestock and fishing",
    "education": "Schools and training",
    "finance": "Payments, credit and insurance",
    "government": "Public services and records",
    "frontline-worker": "Used by trained staff who are not specialists",
    "specialist": "Used by experts in the subject",
    "public": "Used by members of the public, unaided",
    "low-literacy": "Users may not read or write easily",
    "multilingual": "Users speak several languages, or mix them",
    "shared-device": "Several people use one device",
    "unreliable-power": "Mains power comes and goes",
    "off-grid": "Runs on batteries or solar power",
}
# What the emulated link and device were like. A scenario cannot claim these.
TESTED_TAGS = {
    "offline": "The uplink carries nothing",
    "intermittent": "The uplink has generated outages",
    "low-bandwidth": "At most 2 Mbit/s down",
    "high-latency": "A round trip of 300 ms or more",
    "lossy": "At least 1% of packets are lost",
    "low-memory": "At most 2 GB of memory",
    "arm": "An ARM device",
}


def tested_tags(link: Shape, intermittent: bool, hardware: Hardware | None) -> list[str]:
    offline = link.loss >= 1 or link.down == 0
    earned = {
        "offline": offline,
        "intermittent": intermittent and not offline,
        "low-bandwidth": not offline and link.down is not None and link.down <= 2e6,
        "high-latency": not offline and link.rtt >= 0.3,
        "lossy": not offline and link.loss >= 0.01,
        "low-memory": hardware is not None and hardware.memory is not None and hardware.memory <= 2**31,
        "arm": hardware is not None and hardware.is_arm,
    }
    return [tag for tag in TESTED_TAGS if earned[tag]]
