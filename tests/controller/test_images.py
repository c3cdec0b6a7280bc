"""What is made of an image, on engines and hosts that are only pretended."""

import base64
import io
import json
import tarfile
from contextlib import nullcontext
from types import SimpleNamespace

import docker
import pytest

from testbed.controller import images as module
from testbed.controller import placement
from testbed.controller.docker_command import DockerFailed, needs_buildkit
from testbed.controller.image_programs import copy_programs_marked
from testbed.controller.images import Images, NoImage
from testbed.errors import RigError
from testbed.rig.hardware.image_layers import lower_folders
from testbed.rig.hardware.qemu import pattern
from testbed.rig.tiny_programs import tiny_program
from testbed.spec.services import Service

X86, ARM = tiny_program("amd64", "hold"), tiny_program("arm64", "hold")
CONTAINERD = [["driver-type", "io.containerd.snapshotter.v1"]]


def archive(files):
    """Bytes are a program, and text is where a link leads."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size, member.mode = len(content), 0o755
                tar.addfile(member, io.BytesIO(content))
    return io.BytesIO(data.getvalue())


class Engine:
    """It gives the same image for every name."""

    base_url, api_version, timeout = "", "", 1

    def __init__(self, label, files, host="x86_64", store=None, digests=(), platforms=()):
        self.files, self.platforms, self.containers = files, platforms, 0
        self.image = {"Id": "1", "Architecture": label, "RepoDigests": digests, "RootFS": [], "Config": {}}
        self.info = lambda: {"Architecture": host, "DriverStatus": store}

    def inspect_image(self, _):
        return self.image

    def create_container(self, _, command, platform, **__):
        if platform and platform not in self.platforms:
            raise docker.errors.NotFound("no such platform")
        self.containers += 1
        return {"Id": command[0]}

    def remove_container(self, *_, **__):
        self.containers -= 1

    def inspect_container(self, word):
        return {"Path": word, "Config": {"Env": ["PATH=/opt:/bin"], "WorkingDir": "/app"}}

    def get(self, _, params, **__):
        content = self.files.get(params["path"], b"")
        about = base64.b64encode(json.dumps({"linkTarget": str(content)}).encode())
        headers = {"X-Docker-Container-Path-Stat": about}
        return nullcontext(SimpleNamespace(ok=bool(content), raw=archive({"it": content}), headers=headers))


def images_on(engine):
    images = Images(lambda arches: None, lambda line: None)
    images.api = engine
    return images


@pytest.mark.parametrize(
    ("command", "files", "culprit"),
    [
        ("./serve", {"/app/serve": X86}, "/app/serve"),
        ("python3 app.py", {"/bin/python3": "/bin/python3.11", "/bin/python3.11": X86}, "/bin/python3"),
        ("/start", {"/start": b"#! /bin/sh -e\n", "/bin/sh": X86}, "/bin/sh"),
        ("serve", {"/opt/serve": X86, "/bin/serve": ARM}, "/opt/serve"),
    ],
)
@pytest.mark.parametrize("key", ["image", "arm_image"])
def test_an_x86_program_under_an_arm_label_is_no_arm_build(command, files, culprit, key):
    engine = Engine("arm64", files)
    with pytest.raises(NoImage, match=f"labelled arm64, but its {culprit} is a program for amd64"):
        images_on(engine).for_arch("app", Service(**{"image": "x", key: "y"}, command=command), "arm64")
    assert engine.containers == 0


def test_the_program_outranks_the_label_either_way():
    service = Service(image="x", arm_image="y", command="/serve")
    assert images_on(Engine("amd64", {"/serve": ARM})).for_arch("app", service, "arm64").emulated
    assert not images_on(Engine("arm64", {"/serve": X86})).native("app", service).emulated


def test_a_program_that_a_mount_covers_says_nothing():
    service = Service(image="x", command="./serve", volumes=["code:/app"])
    assert images_on(Engine("arm64", {"/app/serve": X86})).for_arch("app", service, "arm64").arch == "arm64"


@pytest.fixture
def builds(monkeypatch):
    asked = []
    monkeypatch.setattr(module, "docker_build", lambda tag, context, *options, **_: asked.append(options))
    return asked


@pytest.mark.parametrize("source", [{"image": "x"}, {"build": "/"}])
def test_an_arm_host_refuses_an_x86_image(source, builds):
    images = images_on(Engine("arm64", {"/serve": X86}, host="aarch64"))
    with pytest.raises(NoImage, match="is for amd64, which this arm64 host cannot run"):
        images.native("app", Service(**source, command="/serve"))


def test_a_32_bit_build_is_told_its_platform_in_dockers_words(builds):
    images_on(Engine("arm", {})).for_arch("app", Service(build="/", command="/serve"), "armv7")
    wanted = {"--platform=linux/arm/v7", "--build-arg=TARGETARCH=arm", "--build-arg=TARGETVARIANT=v7"}
    assert wanted <= set(builds[0])


def test_the_published_variant_is_the_boards_own(monkeypatch):
    entries = [
        {
            "digest": f"sha256:{variant}",
            "platform": {"os": "linux", "architecture": "arm", "variant": variant},
        }
        for variant in ("v5", "v7", "v8")
    ]
    indexes = {"x@one": {}, "x@all": {"manifests": entries}}  # Podman lists the one platform's digest too.
    monkeypatch.setattr(module, "docker_command", lambda *words, **_: json.dumps(indexes[words[-1]]))
    engine, asked = Engine("amd64", {}, digests=list(indexes)), []
    engine.inspect_image = lambda name: asked.append(name) or engine.image
    with pytest.raises(NoImage):
        images_on(engine).for_arch("app", Service(image="x", command="/serve"), "armv7")
    assert asked == ["x", "x@sha256:v7"]


@pytest.mark.parametrize(
    ("said", "error"),
    [("denied: requested access to the resource is denied", NoImage), ("dial tcp: no such host", RigError)],
)
def test_a_local_image_with_a_digest_lacks_a_build_once_the_registry_says_so(monkeypatch, said, error):
    def refuse(*_, **__):
        raise DockerFailed(said)

    monkeypatch.setattr(module, "docker_command", refuse)
    images = images_on(Engine("amd64", {}, store=CONTAINERD, digests=["x@sha256:1"]))
    with pytest.raises(error, match="arm_image"):
        images.for_arch("app", Service(image="x", command="/serve"), "arm64")


def test_the_containerd_store_may_hold_the_arm_build_under_the_same_name():
    engine = Engine("amd64", {"/serve": ARM}, store=CONTAINERD, platforms=["linux/arm64"])
    image = images_on(engine).for_arch("app", Service(image="x", command="/serve"), "arm64")
    assert (image.platform, image.emulated) == ("linux/arm64", True)


def test_in_that_store_a_build_is_known_by_its_content_and_not_its_id():
    engine = Engine("amd64", {}, store=CONTAINERD)

    def content(**changes):
        engine.image |= changes
        return images_on(engine).native("app", Service(image="x")).content

    assert content() == content(Id="2") != content(RootFS=["another layer"])


@pytest.mark.parametrize(
    ("line", "needs"),
    [
        ("RUN --mount=type=cache,target=/c pip install x", True),
        ("run \\\n  --mount=type=cache,target=/c true", True),
        ("RUN python3 - <<'EOF'", True),
        ("COPY <<-END /a", True),
        ("COPY --from=first --chmod=755 a b", True),
        ("FROM --platform=$BUILDPLATFORM golang", True),
        ("COPY --from=first --chown=1 a b", False),
        ("RUN echo $((1 << 3)) && pip install --user x", False),
        ("# RUN --mount=type=cache", False),
    ],
)
def test_what_takes_buildkit(tmp_path, line, needs):
    (tmp_path / "Dockerfile").write_text(f"FROM base\n{line}\n")
    assert needs_buildkit(tmp_path / "Dockerfile") == needs


@pytest.mark.parametrize(
    "lower", ["lowerdir=/s/2/fs:/s/1/fs", "lowerdir=2/fs:1/fs", "lowerdir+=2/fs,lowerdir+=1/fs"]
)
def test_layers_are_found_from_a_containers_mounts(lower):
    mounts = f"overlay / overlay rw,{lower},upperdir=/s/3/fs,workdir=/s/3/work 0 0\nproc /proc proc rw 0 0\n"
    assert lower_folders(mounts) == ["/s/2/fs", "/s/1/fs"]


def test_an_arm_host_gives_qemu_the_marked_programs_and_never_its_own():
    files = {"bin/app": ARM, "bin/sh": "app", "lib/libc.so.6": ARM, "bin/script": b"#!/bin/sh", "x86": X86}
    copy_programs_marked(archive(files), copied := io.BytesIO())
    with tarfile.open(fileobj=io.BytesIO(copied.getvalue())) as tar:
        assert tar.getnames() == ["bin/app"]
        marked = tar.extractfile("bin/app").read()

    def is_taken(program):
        rule = zip(program, *pattern("arm64", only_marked=True), strict=False)
        return all((byte ^ wanted) & mask == 0 for byte, wanted, mask in rule)

    assert (is_taken(marked), is_taken(ARM), marked[64:] == ARM[64:]) == (True, False, True)


@pytest.mark.parametrize(("name", "remedy"), [("Engine", "docker context use"), ("Podman Engine", "podman")])
def test_a_rootless_engine_is_refused_with_what_to_do(monkeypatch, tmp_path, name, remedy):
    engine = Engine("amd64", {})
    engine.info = lambda: {"OSType": "linux", "SecurityOptions": ["name=seccomp", "name=rootless"]}
    engine.version = lambda: {"Components": [{"Name": name}]}
    monkeypatch.setattr(placement, "connect", lambda: engine)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/rootless.sock")
    with pytest.raises(RigError, match=f"rootless engine cannot .*{remedy}"):
        placement.choose_mode(uses_engine=True)
