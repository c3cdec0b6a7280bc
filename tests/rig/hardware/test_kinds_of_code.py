"""Telling inference from general code, and work from waiting."""

import ctypes
import mmap
import os
import platform
import struct
from types import SimpleNamespace

import pytest

from testbed.rig.hardware.pacing.instructions import BLOCK, MARGIN, arm_code, x86_code
from testbed.rig.hardware.pacing.profile import Profile
from testbed.rig.hardware.pacing.programs import File, Programs, Role
from testbed.rig.hardware.pacing.sampler import Sample
from testbed.spec.work import Code

AT_ONCE = SimpleNamespace(ask=lambda job: job() or True)


@pytest.mark.parametrize(
    ("instructions", "code"),
    [
        ("62f26d48b8d9", Code.FLOAT_512),  # vfmadd231ps
        ("c4c21db819", Code.FLOAT_256),  # The same, from memory
        ("c5e859d9", Code.FLOAT_128),  # vmulps
        ("410f59c9 0f58d1", Code.FLOAT_128),  # mulps, addps
        ("62f26d4850d9", Code.DOT_512),  # vpdpbusd
        ("c4e26d50d9", Code.DOT_256),
        ("c4e26d04d9", Code.INT_256),  # vpmaddubsw
        ("660ff5d1", Code.INT_128),  # pmaddwd
        ("f390", Code.WAITING),  # pause
        ("f390 62f26d48b8d9", Code.FLOAT_512),
        ("c4e2e9b9d9", Code.GENERAL),  # vfmadd231sd, on one number
        ("f20f59d1 f20f58d1", Code.GENERAL),  # mulsd, addsd
        ("c5fc1108", Code.GENERAL),  # vmovups
    ],
)
def test_x86_instructions(instructions, code):
    assert x86_code(bytes(MARGIN) + bytes.fromhex(instructions).ljust(BLOCK + MARGIN, b"\0")) is code


@pytest.mark.parametrize(
    ("instruction", "code"),
    [
        (0x4E22CC20, Code.FLOAT_128),  # fmla v0.4s, v1.4s, v2.4s
        (0x4F821020, Code.FLOAT_128),  # The same, by one element
        (0x4E829420, Code.DOT_128),  # sdot
        (0x0E628020, Code.INT_128),  # smlal
        (0xD503203F, Code.WAITING),  # yield
        (0x1F420C20, Code.GENERAL),  # fmadd, on one number
        (0x8B020020, Code.GENERAL),  # add
    ],
)
def test_arm_instructions(instruction, code):
    assert arm_code(struct.pack("<3I", 0xD503201F, instruction, 0xD503201F)) is code


def address_of(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def test_an_address_is_traced_to_its_file():
    file, _ = Programs(AT_ONCE).place(os.getpid(), address_of(ctypes.CDLL(None).getpid))
    assert file.role is Role.C_LIBRARY


@pytest.mark.parametrize(
    ("name", "mark", "runtime"),
    [("libncnn.so.1", b"", "ncnn"), ("server", b"onnxruntime", "ONNX Runtime"), ("server", b"", None)],
)
def test_a_runtime_is_named_by_its_file_or_by_what_is_linked_in(tmp_path, name, mark, runtime):
    product = struct.pack("<I", 0x4E22CC20) if platform.machine() == "aarch64" else bytes.fromhex("c5e859d9")
    (tmp_path / name).write_bytes(product.ljust(8192, b"\0") + mark)
    with open(tmp_path / name, "rb") as program:
        text = mmap.mmap(
            program.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        )
    programs = Programs(AT_ONCE)
    file, code = programs.place(os.getpid(), ctypes.addressof(ctypes.c_char.from_buffer(text)))
    programs.name_runtime(file)
    assert (code, file.runtime) == (Code.FLOAT_128, runtime)


class Service:
    """Each letter is a place in its code, a page apart from the next."""

    def __init__(self, work=None, runtime="ncnn", loaded=None):
        python, library = File(Role.OWN), File(Role.OWN, runtime)
        places = {
            "p": (python, Code.GENERAL),
            "x": (python, Code.FLOAT_256),
            "f": (library, Code.FLOAT_256),
            "l": (library, Code.GENERAL),
            "s": (library, Code.WAITING),
            "c": (File(Role.C_LIBRARY), Code.GENERAL),
            "o": (File(Role.THREAD_POOL), Code.GENERAL),
            "k": (File(Role.KERNEL), Code.GENERAL),
        }
        programs = SimpleNamespace(
            place=lambda _, address: places[chr(address >> 12)], name_runtime=lambda _: None, loaded=loaded
        )
        self.profile = Profile(programs, work)

    def runs(self, letters, thread=1, in_a_pool=False):
        samples = [Sample(1, thread, ord(letter) << 12, 0) for letter in letters]
        mix = self.profile.mix(samples, in_a_pool)
        return {str(code): round(share * len(letters)) for (code, _), share in mix.items()}


def test_a_service_that_uses_its_runtime_now_and_then_is_general_in_between():
    service = Service(loaded="ncnn")
    assert service.runs("ppcpk") == {"general": 5}
    assert service.runs("pflcfkpc") == {"general": 4, "float256": 2, "layout": 1, "copying": 1}


def test_a_file_of_no_known_name_is_a_runtime_while_it_does_arithmetic():
    service = Service(runtime=None)
    service.runs("ffl" * 5)
    assert service.runs("ffl") == {"float256": 2, "layout": 1}
    assert service.runs("pppppppppx" * 10) == {"general": 100}


def test_a_pools_spinning_and_sleeping_are_no_work():
    service = Service()
    service.runs("f", thread=2)
    assert service.runs("fokfsllfl", in_a_pool=True) == {"float256": 3, "waiting": 5, "layout": 1}


def test_declared_inference_covers_all_of_a_services_code():
    assert Service("inference").runs("ppf") == {"layout": 2, "float256": 1}


@pytest.mark.parametrize(
    ("work", "loaded", "code"),
    [(None, None, Code.GENERAL), (None, "ggml", Code.UNSEEN), ("inference", None, Code.UNSEEN)],
)
def test_without_samples_it_goes_by_what_is_loaded(work, loaded, code):
    assert Service(work, loaded=loaded).profile.unsampled() == {(code, loaded): 1}
