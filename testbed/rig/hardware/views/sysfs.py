"""A board's processors as /sys/devices/system lists them: one package, and one thread a core.

Cores keep the host's numbers, which are what `sched_getaffinity` and `sched_getcpu` deal in.
"""

from contextlib import suppress
from pathlib import Path

from testbed.rig.hardware.limits import cpu_list
from testbed.rig.hardware.views.files import Tree

CPU_FOLDER, NODE_FOLDER = "/sys/devices/system/cpu", "/sys/devices/system/node"
# Libraries choose their kernels and block sizes by these, so they must be true of the real core.
_FROM_THE_HOST = ("cache/index*/*", "regs/identification/*")
_ONE_CORE = {"thread_siblings": "thread_siblings_list", "core_cpus": "core_cpus_list"}
_ALL_CORES = {name: f"{name}_list" for name in ("core_siblings", "cluster_cpus", "die_cpus", "package_cpus")}


def cpu_mask(cpus: list[int], highest: int) -> str:
    """The kernel's spelling of a set of cores: hexadecimal, with a comma after every 32 bits."""
    digits = f"{sum(1 << cpu for cpu in cpus):0{highest // 4 + 1}x}"
    return ",".join(reversed([digits[max(0, end - 8) : end] for end in range(len(digits), 0, -8)]))


def _spelt(names: dict[str, str], cpus: list[int], highest: int) -> Tree:
    masks = dict.fromkeys(names, cpu_mask(cpus, highest))
    return masks | dict.fromkeys(names.values(), cpu_list(cpus))


def _topology(cpu: int, cpus: list[int]) -> Tree:
    files = {"core_id": str(cpus.index(cpu)), "physical_package_id": "0", "cluster_id": "0", "die_id": "0"}
    files |= _spelt(_ONE_CORE, [cpu], max(cpus)) | _spelt(_ALL_CORES, cpus, max(cpus))
    return {f"topology/{name}": text for name, text in files.items()}


def _real_core(hosts: Path, cpu: int, cpus: list[int]) -> Tree:
    core, files = hosts / f"cpu{cpu}", {}
    for pattern in _FROM_THE_HOST:
        for path in core.glob(pattern):
            with suppress(OSError):  # A folder, or a file that this kernel has nothing to put in.
                files[str(path.relative_to(core))] = path.read_text().strip()
    for cache in core.glob("cache/index*"):
        place = f"cache/{cache.name}"
        sharing = cpus if int(files.get(f"{place}/level", 1)) > 2 else [cpu]
        files |= _spelt({f"{place}/shared_cpu_map": f"{place}/shared_cpu_list"}, sharing, max(cpus))
    return files


def cpu_folder(hosts: Path, cpus: list[int]) -> Tree:
    """Lower numbers that the site lacks are offline.

    They must stay possible, since allocators index tables of that size by a core's number. Each repeats the
    first core's topology, since llama.cpp counts the distinct ones from cpu0 to the first that is missing.
    """
    possible = list(range(max(cpus) + 1))
    files = dict.fromkeys(("online", "present", "enabled"), cpu_list(cpus))
    files |= {"possible": cpu_list(possible), "offline": cpu_list([n for n in possible if n not in cpus])}
    files |= {"isolated": "", "smt/active": "0", "smt/control": "notsupported"}
    with suppress(OSError):
        files["kernel_max"] = (hosts / "kernel_max").read_text().strip()
    for cpu in possible:
        if cpu in cpus:
            own = _topology(cpu, cpus) | _real_core(hosts, cpu, cpus) | {"online": "1"}
        else:
            own = _topology(cpus[0], cpus) | {"online": "0"}
        files |= {f"cpu{cpu}/{name}": text for name, text in own.items()}
    return {name: f"{text}\n" for name, text in files.items()}


def node_folder(cpus: list[int], memory: int) -> Tree:
    """One NUMA node, which holds everything."""
    files = dict.fromkeys(("online", "possible", "has_cpu", "has_memory", "has_normal_memory"), "0")
    files |= _spelt({"node0/cpumap": "node0/cpulist"}, cpus, max(cpus)) | {"node0/distance": "10"}
    sizes = {"MemTotal": memory, "MemFree": memory, "MemUsed": 0}
    files["node0/meminfo"] = "\n".join(f"Node 0 {name}: {size // 1024:14} kB" for name, size in sizes.items())
    return {name: f"{text}\n" for name, text in files.items()}
