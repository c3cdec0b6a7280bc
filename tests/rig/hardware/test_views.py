import os
import re

import pytest

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.views.files import write_views
from testbed.rig.hardware.views.proc import CpuTimes, meminfo, native_cpuinfo, nearest_arm_core
from testbed.rig.hardware.views.site import SiteViews
from testbed.rig.hardware.views.sysfs import cpu_folder, cpu_mask
from testbed.spec.hardware import Hardware

MB = 2**20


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
    ("part", "flags", "core"),
    [("0xd08", [], "cortex-a72"), ("0xd05", ["asimddp"], "cortex-a76"), ("", [], "cortex-a53")],
)
def test_a_real_board_gets_the_nearest_core(part, flags, core):
    assert nearest_arm_core(part, flags) == core


def test_hyperthreads_of_two_packages_become_whole_cores_of_one():
    block = "processor\t: {0}\nphysical id\t: {1}\ncore id\t\t: {2}\napicid\t\t: {0}\n\n"
    hosts = "".join(block.format(n, n // 8, n % 8 // 2) for n in range(16))
    numbers = re.findall(r"\d+", native_cpuinfo(hosts, [6, 7, 8, 9]))
    assert " ".join(numbers) == "6 0 0 0 7 0 1 2 8 0 2 4 9 0 3 6"


@pytest.fixture
def large_host(tmp_path):
    files = {"kernel_max": "8191\n"}
    for cpu in range(16):
        for index, (level, size) in enumerate([(1, "48K"), (3, "32768K")]):
            cache = {"level": f"{level}\n", "size": f"{size}\n", "shared_cpu_list": "0-15\n"}
            files |= {f"cpu{cpu}/cache/index{index}/{name}": text for name, text in cache.items()}
    return write_views(tmp_path, {"/cpu": files})["/cpu"]


@pytest.mark.parametrize(
    ("cpus", "online"), [([0, 1, 2, 3], "0-3"), ([4, 5, 6, 7], "4-7"), ([0, 15], "0,15")]
)
def test_the_topology_has_the_sites_cores_however_it_is_counted(large_host, cpus, online):
    files = cpu_folder(large_host, cpus)
    assert (files["online"], files["present"]) == (f"{online}\n", f"{online}\n")
    assert files["possible"] == f"0-{max(cpus)}\n"
    for name in ("thread_siblings", "core_cpus_list", "core_id"):
        assert len({files[f"cpu{n}/topology/{name}"] for n in range(max(cpus) + 1)}) == len(cpus)
    assert not any(name.startswith(f"cpu{max(cpus) + 1}/") for name in files)


def test_caches_keep_their_sizes_and_are_shared_within_the_site(large_host):
    files = cpu_folder(large_host, [4, 5])
    names = ("index0/size", "index0/shared_cpu_list", "index1/shared_cpu_list", "index1/shared_cpu_map")
    assert [files[f"cpu5/cache/{name}"] for name in names] == ["48K\n", "5\n", "4-5\n", "30\n"]


def test_masks_are_spelt_as_the_kernel_spells_them():
    assert (cpu_mask([0, 1], 3), cpu_mask([0], 7), cpu_mask([1, 32], 35)) == ("3", "01", "1,00000002")


def test_stat_shares_the_sites_work_among_its_cores_and_never_runs_backwards():
    times = CpuTimes("cpu  9 9\ncpu0 9 9\nbtime 17\n", [2, 3], now=100)

    def seconds(now, busy):
        *rows, rest = map(str.split, times.stat(now, busy).splitlines())
        assert ([row[0] for row in rows], rest) == (["cpu", "cpu2", "cpu3"], ["btime", "17"])
        return [int(rows[1][column]) / os.sysconf("SC_CLK_TCK") for column in (1, 4)]

    assert seconds(104, busy=2) == [1, 103]
    assert seconds(105, busy=20) == [2, 103]  # No core is busier than all the time.
    assert seconds(106, busy=0) == [2, 104]


@pytest.mark.parametrize(("reserved", "ceiling"), [(56 * MB, 256 * MB), (0, 257 * MB)])
def test_a_services_own_limit_is_never_reached_before_the_sites(reserved, ceiling):
    hardware = Hardware(memory=256 * MB, reserved=reserved)
    assert SiteViews(hardware, [0], Cgroup("site", unified=True)).memory_ceiling == ceiling


def test_any_user_can_read_the_views(tmp_path):
    before = os.umask(0o077)
    try:
        view = write_views(tmp_path, {"/sys/cpu": {"cpu0/online": "1"}})["/sys/cpu"]
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in (view, *view.rglob("*"))] == [0o755, 0o755, 0o644]
