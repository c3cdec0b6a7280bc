"""Finds out what is at an address of a process: which file, and what kind of instructions."""

import os
import platform
import queue
import re
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial

from testbed.rig.hardware.pacing.instructions import BLOCK, MARGIN, arm_code, x86_code
from testbed.spec.work import Code

_RUNTIME_FILES = {
    "ncnn": r"ncnn",
    "ONNX Runtime": r"onnxruntime",
    "ggml": r"ggml|whisper.?cpp|libwhisper|libllama|\.gguf$",
    "CTranslate2": r"ctranslate2",
    "PyTorch": r"libtorch_cpu",
    "TensorFlow": r"tensorflow|tflite|litert",
    "OpenVINO": r"openvino",
}
# In a program that has its runtime linked in. The first found counts.
_MARKS = {b"ncnn": "ncnn", b"onnxruntime": "ONNX Runtime", b"GGML_ASSERT": "ggml"}
_CHUNK, _MOST_SEARCHED = 2**17, 2**26
_PAGE = 4096
_MOST_PAGES, _MOST_QUEUED = 4096, 8


class Role(Enum):
    OWN = auto()
    C_LIBRARY = auto()
    SYSTEM = auto()  # Other libraries that work for whoever calls them.
    THREAD_POOL = auto()
    KERNEL = auto()


_ROLES = {
    Role.C_LIBRARY: r"(libc[.-]|ld-musl)",
    Role.SYSTEM: r"(libm[.-]|libmvec|libstdc\+\+|libgcc|libpthread|ld-linux|\[vdso)",
    Role.THREAD_POOL: r"lib[gi]?omp",
}


@dataclass
class File:
    """One that holds code. All of a service's generated code counts as one."""

    role: Role
    runtime: str | None = None
    arithmetic: float = 0  # The share of its latest samples.
    source: str | None = None  # Where to read it, until it has been searched for a runtime's marks.


@dataclass
class _Page:
    file: File
    text: bytes  # With a margin on each side.
    blocks: dict[int, Code] = field(default_factory=dict)


Place = tuple[File, Code]
_IN_THE_KERNEL = File(Role.KERNEL), Code.GENERAL


def _runtime_of(name: str) -> str | None:
    return next((runtime for runtime, files in _RUNTIME_FILES.items() if re.search(files, name, re.I)), None)


def _mappings(process: int) -> list[tuple[int, int, bool, str]]:
    """Each one's start and end, whether it is code, and its path."""
    with open(f"/proc/{process}/maps", errors="replace") as lines:
        rows = [(line.rstrip("\n").split(maxsplit=5) + [""])[:6] for line in lines]  # noqa: RUF005
    spans = (row[0].partition("-") for row in rows)
    return [
        (int(a, 16), int(b, 16), "x" in row[1], row[5]) for (a, _, b), row in zip(spans, rows, strict=True)
    ]


class Reader:
    """A thread for the reads that may block: a service that is being held back can hold its memory's lock."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def ask(self, job: Callable[[], None]) -> bool:
        """False if it has too much to do. Whatever matters will be asked for again."""
        if has_room := self._jobs.qsize() < _MOST_QUEUED:
            self._jobs.put(job)
        return has_room

    def _work(self) -> None:
        while True:
            with suppress(OSError):  # The process has ended.
                self._jobs.get()()


class Programs:
    """Those of one service. Its answers are what the reader has found so far, so none of them blocks."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._classify = arm_code if platform.machine() == "aarch64" else x86_code
        self._pages: dict[tuple[int, int], _Page | None] = {}
        self._code: dict[int, list[tuple[int, int, bool, str]]] = {}
        self._files: dict[str, File] = {}
        self.loaded: str | None = None  # A runtime that one of its processes has mapped.
        self.is_unreadable = False

    def place(self, process: int, address: int) -> Place | None:
        if address >> 63:
            return _IN_THE_KERNEL
        key, start = (process, address // _PAGE), address % _PAGE // BLOCK * BLOCK
        if key not in self._pages:
            if len(self._pages) > _MOST_PAGES:
                self._pages, self._code = {}, {}
            if self._reader.ask(partial(self._read_page, *key)):
                self._pages.setdefault(key, None)
        if (page := self._pages.get(key)) is None:
            return None
        if start not in page.blocks:
            page.blocks[start] = self._classify(page.text[start : start + BLOCK + 2 * MARGIN])
        return page.file, page.blocks[start]

    def name_runtime(self, file: File) -> None:
        if file.source and self._reader.ask(partial(_search, file, file.source)):
            file.source = None

    def look_for_runtime(self, processes: Callable[[], Iterable[int]]) -> None:
        def look() -> None:
            names = {os.path.basename(path) for process in processes() for *_, path in _mappings(process)}
            self.loaded = min(filter(None, map(_runtime_of, names)), default=None)

        self._reader.ask(look)

    def _read_page(self, process: int, number: int) -> None:
        address, before = number * _PAGE, bytes(MARGIN)
        try:
            with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
                text = os.pread(memory.fileno(), _PAGE + MARGIN, address)
                with suppress(OSError):  # It is its mapping's first.
                    before = os.pread(memory.fileno(), MARGIN, address - MARGIN)
        except PermissionError:
            self.is_unreadable = True
            return
        self._pages[process, number] = _Page(self._file_at(process, address), before + text)

    def _file_at(self, process: int, address: int) -> File:
        def path_in(code: list[tuple[int, int, bool, str]]) -> str | None:
            index = bisect_right(code, (address + 1,)) - 1
            return code[index][3] if index >= 0 and address < code[index][1] else None

        if (path := path_in(self._code.get(process, []))) is None:
            code = self._code[process] = [mapping for mapping in _mappings(process) if mapping[2]]
            path = path_in(code) or ""
        if path not in self._files:
            name = os.path.basename(path)
            role = next((role for role, names in _ROLES.items() if re.match(names, name)), Role.OWN)
            self._files[path] = File(role, _runtime_of(name))
            if path.startswith("/") and not self._files[path].runtime:
                self._files[path].source = f"/proc/{process}/root{path}"
        return self._files[path]


def _search(file: File, path: str) -> None:
    with open(path, "rb") as program:
        while program.tell() < _MOST_SEARCHED and (chunk := program.read(_CHUNK)):
            if runtime := next((name for mark, name in _MARKS.items() if mark in chunk), None):
                file.runtime = runtime
                return
