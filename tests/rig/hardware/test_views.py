import pytest

from testbed.rig.hardware.views import meminfo, native_cpuinfo, nearest_arm_core


def test_meminfo_keeps_its_length_and_none_of_the_hosts_sizes():
    hosts = "MemTotal: 999 kB\nMemFree: 9 kB\nMemAvailable: 99 kB\nSwapTotal: 9 kB\nHugePages_Total:   0\n"
    text = meminfo(hosts, 2**20, taken=2**18, cached=2**19)
    assert [line.split()[1] for line in text.splitlines()] == ["1024", "256", "768", "0", "0"]
    assert len(text) == len(meminfo(hosts, 2**40, taken=2**41))


def test_cpuinfo_lists_only_the_sites_processors():
    hosts = "".join(f"processor\t: {n}\ncpu cores\t: 12\n\n" for n in range(12)) + "Model\t: Board\n"
    expected = "processor\t: 1\ncpu cores\t: 2\n\nprocessor\t: 2\ncpu cores\t: 2\n\nModel\t: Board\n\n"
    assert native_cpuinfo(hosts, [1, 2]) == expected


@pytest.mark.parametrize(
    ("cpuinfo", "core"),
    [("CPU part\t: 0xd08", "cortex-a72"), ("asimddp\nCPU part\t: 0xd05", "cortex-a76"), ("", "cortex-a53")],
)
def test_a_real_board_gets_the_nearest_core(cpuinfo, core):
    assert nearest_arm_core(cpuinfo) == core
