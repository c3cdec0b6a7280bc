"""A measured host that is twice a Pi 4 at general code, and ten times at inference."""

from testbed.controller.calibration import HostSpeed

HOST = HostSpeed(
    cpu="Test",
    arch="x86_64",
    cores=8,
    memory=2**33,
    mips=3538,
    gflops=144.5,
    bandwidth=20,
    copying=30,
    widths={"256": 0.6, "128": 0.3},
    probe=2e-4,
    product_probe=1e-4,
)
