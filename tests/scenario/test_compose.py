"""Compose files, read with no engine."""

import textwrap

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.scenario.resolve import load_plan
from tests.support.compose import differences, needs_compose

SCENARIO = "compose: compose.yaml\nload: {url: 'http://app/', rate: 1/s}\nduration: 5s\n"
PROJECT = {
    ".env": "TAG=1.2\nPASSWORD='pa$$word$TAG'\nexport LEVEL=\"v${TAG}\" # why\nFROM_SHELL=file\n",
    "app/Dockerfile": "FROM scratch\n",
    "app.env": "A=file\nB=$TAG\nC=${B}x\n",
    "raw.env": '# Note\nRAW="$TAG"\n',
    "token.txt": "t",
    "compose.yaml": """
        x-shared: &shared {restart: always, logging: {driver: none}}
        include: [data/stores.yaml]
        services:
          app:
            <<: *shared
            extends: {file: common/base.yaml, service: python}
            build: {context: app, args: [TAG, MODE=fast], cache_from: [x]}
            env_file: [app.env, {path: absent.env, required: false}, {path: raw.env, format: raw}]
            environment:
              - A=own
              - PASSWORD
              - NOWHERE
              - TEXT=$LEVEL ${FROM_SHELL} ${NO:-${NOR:-${TAG}}} ${TAG:+set} $$HOME $1 [$UNSET]
            ports: ["127.0.0.1:8080:8000", "[::1]:9000-9001:9000-9001", "53:53/udp", {target: 8443}]
            container_name: my_app
            hostname: front
            networks: {default: {aliases: [api.internal]}}
            links: ["db:database"]
            depends_on:
              db: {condition: service_healthy, restart: true}
              debug: {condition: service_started, required: false}
            volumes: [cache:/cache, /scratch, {type: tmpfs, target: /run, tmpfs: {size: 1m}}]
            secrets: [token, {source: password, target: db}]
            configs: [{source: banner, target: /etc/banner}]
            cap_add: [NET_RAW]
            deploy: {resources: {limits: {memory: 64M}}}
          twin: {image: "twin:${TAG}", expose: [8000], command: serve --all, working_dir: /srv,
             environment: {GONE: 1}}
          debug: {image: debug, profiles: [tools]}
          idle: {image: idle, deploy: {replicas: 0}}
        volumes: {cache: {}}
        secrets: {token: {file: token.txt}, password: {environment: PASSWORD}}
        configs: {banner: {content: "hello $TAG"}}
    """,
    "compose.override.yaml": """
        services:
          app: {cap_add: !override [CHOWN], volumes: ["cache:/cache:ro"]}
          twin: {command: [serve], working_dir: !reset null, environment: {GONE: !reset null}}
    """,
    "common/base.yaml": """
        services:
          root: {environment: {DEEP: 1.10}, user: "1000", volumes: ["./conf:/conf:ro"]}
          python: {extends: root, healthcheck: {test: "true", interval: 1m30s}, ulimits: {nofile: 512}}
    """,
    "common/conf/a": "",
    "data/.env": "ENGINE=postgres\nTAG=16\n",
    "data/stores.yaml": "services: {db: {image: '$ENGINE:$TAG', healthcheck: {test: [CMD, 'true']}}}",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))


def plan_of(folder, files, more="", **options):
    write(
        folder, ({"compose.yaml": files} if isinstance(files, str) else files) | {"s.yaml": SCENARIO + more}
    )
    return load_plan(folder / "s.yaml", **options)


def stressed(*arguments, **options):
    return plan_of(*arguments, **options).conditions["stressed"]


def refusal(*arguments):
    with pytest.raises(InputError) as caught:
        plan_of(*arguments)
    return str(caught.value)


def app_with(keys):
    return f"services:\n  app:\n    image: app\n    {keys}\n"


def test_a_whole_project(tmp_path, monkeypatch):
    monkeypatch.setenv("FROM_SHELL", "shell")
    plan = plan_of(tmp_path, PROJECT)
    services, notes = plan.conditions["stressed"].services, " ".join(plan.conditions["stressed"].notes)
    app = services["app"]
    assert set(services) == {"app", "twin", "db"}
    assert app.environment == {
        "A": "own",
        "B": "1.2",
        "C": "1.2x",
        "RAW": '"$TAG"',
        "DEEP": "1.1",
        "PASSWORD": "pa$$word$TAG",
        "TEXT": "v1.2 shell 1.2 set $HOME $1 []",
    }
    assert plan.variables["PASSWORD"] == "pa$$word$TAG"
    assert (app.build.context, app.build.args) == (str(tmp_path / "app"), {"TAG": "1.2", "MODE": "fast"})
    assert (app.user, app.restart, app.healthcheck.interval, app.cap_add) == ("1000", "always", 90, ["CHOWN"])
    assert (app.expose, services["twin"].expose) == ([8000, 9000, 9001, 8443], [8000])
    assert (app.aliases, services["db"].aliases) == (["my_app", "front", "api.internal"], ["database"])
    assert {name: how.condition for name, how in app.depends_on.items()} == {"db": "service_healthy"}
    assert {volume.target: (volume.source, volume.read_only) for volume in app.volumes} == {
        "/conf": (str(tmp_path / "common/conf"), True),
        "/cache": ("cache", True),
        "/scratch": (None, False),
        "/run/secrets/token": (str(tmp_path / "token.txt"), True),
    }
    assert app.files == {"/run/secrets/db": "pa$$word$TAG", "/etc/banner": "hello 1.2"}
    assert (app.tmpfs, app.mem_limit, app.ulimits["nofile"].hard) == ({"/run": "size=1048576"}, 2**26, 512)
    assert (services["twin"].command, services["twin"].working_dir) == (["serve"], None)
    assert services["twin"].environment == {}
    assert services["db"].image == "postgres:1.2"
    assert "UNSET" in notes and "compose.override.yaml" in notes


@pytest.mark.parametrize("environment", [{}, {"COMPOSE_PROFILES": "tools", "TAG": "", "FROM_SHELL": "a b"}])
def test_compose_itself_reads_that_project_the_same_way(tmp_path, environment):
    needs_compose()
    write(tmp_path, PROJECT)
    assert differences(tmp_path / "compose.yaml", environment) == []


def test_files_saved_on_windows_give_the_same_plan(tmp_path):
    clean = plan_of(tmp_path, PROJECT)
    for name in PROJECT:
        path = tmp_path / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_plan(tmp_path / "s.yaml") == clean


def test_a_list_of_files_leaves_the_override_out(tmp_path):
    assert (
        stressed(tmp_path, PROJECT, settings=["compose=[compose.yaml]"]).services["twin"].working_dir
        == "/srv"
    )


def test_a_profile_is_on_by_variable_or_by_naming_its_service(tmp_path):
    assert "debug" in stressed(tmp_path, PROJECT, "services: {debug: {}}").services["app"].depends_on
    assert "debug" in stressed(tmp_path, PROJECT | {".env": "PASSWORD=x\nCOMPOSE_PROFILES=a,tools"}).services


def test_the_scenario_merges_drops_and_replaces(tmp_path):
    more = """
    services:
      app: {image: built, healthcheck: null, environment: [A=scenario], volumes: !override [], ports: [81]}
      twin: {builtin: llm, site: cloud}
      db: null
    severe: {services: {app: {environment: [B=harder], container_name: other}}}
    """
    conditions = plan_of(tmp_path, PROJECT, textwrap.dedent(more)).conditions
    services, harder = conditions["stressed"].services, conditions["severe"].services["app"]
    app = services["app"]
    assert (app.image, app.build, app.healthcheck, app.depends_on) == ("built", None, None, {})
    assert (app.environment["A"], app.environment["B"], app.expose[-1]) == ("scenario", "1.2", 81)
    assert [volume.target for volume in app.volumes] == ["/run/secrets/token"]
    assert (services["twin"].image, services["twin"].builtin, "db" in services) == (None, "llm", False)
    assert (harder.environment["A"], harder.environment["B"], harder.aliases[0]) == (
        "scenario",
        "harder",
        "other",
    )


def test_a_service_gets_the_build_that_makes_its_image(tmp_path):
    services = stressed(tmp_path, app_with("build: .") + "  worker: {image: app}").services
    assert services["worker"].build == services["app"].build


def test_real_data_is_kept_out_of_the_run(tmp_path):
    compose = """
        services:
          app:
            image: app
            volumes: [models:/models, ./pg:/srv/pg, ./my:/var/lib/mysql, ./new:/logs, ./code:/code]
          backup: {image: backup, volumes: ["./pg:/from:ro"], volumes_from: ["app:ro"]}
        volumes: {models: {external: true}}
    """
    files = {"compose.yaml": compose, "pg/PG_VERSION": "16", "my/rows": "", "code/app.py": ""}
    condition = stressed(tmp_path, files)
    app, backup = ({v.target: v for v in condition.services[name].volumes} for name in ("app", "backup"))
    assert [target for target, volume in app.items() if volume.type == "bind"] == ["/code"]
    assert backup["/from"].source == backup["/srv/pg"].source == app["/srv/pg"].source
    assert backup["/code"].read_only
    assert not (tmp_path / "new").exists()
    for subject, words in (("models", "not touched"), ("/pg", "not touched"), ("/code", "changes the real")):
        assert any(subject in note and words in note for note in condition.notes)
    asked_for = stressed(tmp_path, files, "services: {app: {volumes: ['./my:/var/lib/mysql']}}")
    assert str(tmp_path / "my") in [volume.source for volume in asked_for.services["app"].volumes]


@pytest.mark.parametrize(
    "keys",
    [
        "privileged: true",
        "network_mode: host",
        "network_mode: service:vpn",
        "pid: host",
        "runtime: nvidia",
        "gpus: all",
        "devices: [/dev/snd]",
        "deploy: {resources: {reservations: {devices: [{capabilities: [gpu]}]}}}",
        "build: {ssh: [default]}",
        "build: https://example.org/app.git",
        "volumes: ['/var/run/docker.sock:/var/run/docker.sock:ro']",
    ],
)
def test_a_key_that_cannot_be_honoured_is_named_with_a_way_out_that_works(tmp_path, keys):
    compose = app_with(keys).replace("app:", "odd:") + "  app: {image: app}"
    message = refusal(tmp_path, compose)
    assert f"compose.yaml:4: services.odd.{keys.partition(':')[0]}" in message
    assert "app" in stressed(tmp_path, compose, message.split("`")[-2]).services


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("cpus: 0.5", "app.cpus"),
        ("ipc: host", "app.ipc"),
        ("deploy: {replicas: 3}", "One copy"),
        ("networks: {a: {ipv4_address: 10.0.0.2}}", "fixed address"),
        ("environment: {URL: 'http://host.docker.internal:11434'}", "`external`"),
    ],
)
def test_a_lesser_difference_is_a_note(tmp_path, keys, named):
    (note,) = stressed(tmp_path, app_with(keys)).notes
    assert named in note


def test_harmless_keys_pass_in_silence(tmp_path):
    keys = [
        "privileged: ${P:-false}",
        "labels: {a: $B}",
        "stop_signal: SIGINT",
        "network_mode: bridge",
        "dns:",
    ]
    assert stressed(tmp_path, app_with("\n    ".join(keys))).notes == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("prots: [80]", "services.app.prots: unknown key 'prots'; did you mean 'ports'?"),
        ("ports: [eighty]", "'eighty' is not a port"),
        ("healthcheck: {interval: 5 secnds}", "did you mean 'seconds'?"),
        ("user: ${WHO:?say who}", "the variable WHO is not set: say who"),
        ("env_file: absent.env", "absent.env does not exist"),
        ("volumes: [./absent.conf:/etc/a.conf]", "absent.conf does not exist"),
        ("volumes: ['$NOT_SET:/data']", "is a variable unset?"),
        ("extends: app", "goes round in a circle"),
        ("extends: ap", "did you mean 'app'?"),
        ("depends_on: [ap]", "did you mean 'app'?"),
        ("secrets: [key]", "unknown secret 'key'"),
        ("deploy: {resources: {limits: {memory: 2 gigs}}}", "unknown size unit"),
    ],
)
def test_a_mistake_is_reported_at_its_line_in_the_compose_file(tmp_path, keys, expected):
    message = refusal(tmp_path, app_with(keys))
    assert message.startswith(f"{tmp_path}/compose.yaml:4: ") and expected in message


def test_mistakes_around_the_services(tmp_path):
    assert "did you mean 'app'?" in refusal(tmp_path, app_with(""), "services: {ap: {site: cloud}}")
    assert "compose.yaml: this Compose file has no services" in refusal(tmp_path, "")
    assert "image: is empty; not set: WHICH" in refusal(tmp_path, "services: {app: {image: $WHICH}}")
    assert "includes itself" in refusal(tmp_path, "include: [compose.yaml]")
    assert "did you mean 'services'?" in refusal(tmp_path, "servces: {}")
    message = refusal(tmp_path, {"compose.yaml": app_with(""), ".env": 'A=1\n\nKEY="hunter2\n'})
    assert ".env:3: " in message and "hunter2" not in message


KEYS = (
    "build command configs container_name depends_on deploy env_file environment expose extends extra_hosts "
    "healthcheck hostname links networks ports profiles restart scale secrets security_opt site sysctls "
    "tmpfs ulimits volumes volumes_from files network_mode image aliases"
)
WORDS = "app type bind source target path context args aliases restart_policy condition file service /a a:b"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(["", "\0", "${", *WORDS.split()]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, min_size=1, max_size=2))
def test_any_shape_of_value_gives_a_plan_or_a_place(tmp_path, keys):
    try:
        assert (
            "app" in stressed(tmp_path, yaml.safe_dump({"services": {"app": {"image": "a"} | keys}})).services
        )
    except InputError as error:
        assert str(error).startswith(str(tmp_path))
