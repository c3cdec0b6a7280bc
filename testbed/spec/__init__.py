"""The parts of a scenario, as frozen values: services, links, hardware, loads and gates."""
