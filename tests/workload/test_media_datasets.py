import json
import shutil
import sys

import numpy as np
import pytest
import soundfile
from PIL import Image

from testbed.cli import main
from testbed.controller.provenance import input_hashes
from testbed.errors import InputError
from testbed.spec.judging import Judging
from testbed.workload.inputs import rows_to_play
from tests.support.runs import write_scenario


def make(folder, files):
    """Audio and images where the content is None."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_text(content)
        elif path.suffix in (".png", ".JPG"):
            Image.effect_noise((48, 48), 50).save(path)
        else:
            soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, 16_000), 16_000)


def read(folder, dataset, **keys):
    load = Judging.from_typed({"dataset": dataset} | keys, folder)
    return [row.fields for row in rows_to_play(load, 0, ["input"], ["input"])]


def pairs(folder, dataset, **keys):
    return [
        (row["input"].removeprefix(f"{folder}/"), row["expected"]) for row in read(folder, dataset, **keys)
    ]


def test_librispeech_gives_transcripts_and_speakers(tmp_path):
    listed = {"test/19/7/19-7.trans.txt": "19-7-0001 GOOD DAY\r\n\r\n", "test/19/7/19-7-0001.flac": None}
    make(tmp_path, listed | {"SPEAKERS.TXT": ";ID |SEX\n19  | F | test | 2 | Kara"})
    clip = "19/7/19-7-0001.flac"
    said = {"expected": "GOOD DAY", "id": "19-7-0001", "speaker": "19", "sex": "F"}
    assert read(tmp_path, "test") == [{"input": f"{tmp_path}/test/{clip}", "original_input": clip} | said]


def test_common_voice_keeps_its_quotation_marks(tmp_path):
    table = 'client_id\tpath\tsentence\tage\nc1\ta.mp3\t"Hola," dijo.\t\nc2\ta.mp3\t"Sin cerrar\tteens\n'
    make(tmp_path, {"test.tsv": table, "clips/a.mp3": None})
    assert pairs(tmp_path, "test.tsv") == [("clips/a.mp3", '"Hola," dijo.'), ("clips/a.mp3", '"Sin cerrar')]


def test_each_folder_is_a_class_and_clutter_is_left_out(tmp_path):
    clutter = {"d/LICENSE": "x", "d/cat/._a.png": "x", "d/cat/Thumbs.db": "x", "d/__MACOSX/cat/a.png": "x"}
    make(tmp_path, {"d/cat/a.png": None, "d/sea lake/b.JPG": None} | clutter)
    assert pairs(tmp_path, "d") == [("d/cat/a.png", "cat"), ("d/sea lake/b.JPG", "sea lake")]


def test_a_table_of_files_by_usual_or_given_names(tmp_path):
    tables = {"usual.csv": "Photos\nFileName;Label\nimg\\a.png;cat\n", "own.csv": "ImageId,TrueLabel\na,7\n"}
    make(tmp_path, {"img/a.png": None} | tables)
    assert pairs(tmp_path, "usual.csv") == [("img/a.png", "cat")]
    columns = {"input": "img/{{ ImageId }}.png", "expected": "TrueLabel"}
    assert pairs(tmp_path, "own.csv", columns=columns) == [("img/a.png", "7")]


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        ("file,label\n,x", {}, r"q\.csv:2: names no file"),
        ("file,label\ncut.flac,x", {}, r"q\.csv:2: .*cut\.flac cannot be read"),
        ("file,label\ncut.png,x", {}, r"q\.csv:2: .*cut\.png cannot be read as an image"),
        ("file,label,text\ncut.png,x,y", {}, "say which"),
        ("photo,label\ncut.png,x", {}, "no file to send"),
        ("file,region\ncut.png,x", {"group_by": "regoin"}, "group_by: .*'regoin'.*region"),
        ("file\ncut.png", {"columns": {"expected": "lable"}}, r"q\.csv:2: columns: .*'lable'"),
    ],
)
def test_bad_rows_are_named(tmp_path, monkeypatch, table, keys, cause):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)  # As another library may leave it.
    make(tmp_path, {"q.csv": table, "cut.flac": None, "cut.png": None})
    for path in tmp_path.glob("cut.*"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "q.csv", **keys)


def test_a_missing_library_names_its_install_command(tmp_path, monkeypatch):
    make(tmp_path, {"d/a.wav": None})
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(InputError, match=r"pip install 'lowres-testbed\[media\]'"):
        read(tmp_path, "d")


def test_a_folders_hash_follows_its_content_and_not_its_place(tmp_path):
    make(tmp_path, {"a/cat/x.png": None})
    for name in "bc":
        shutil.copytree(tmp_path / "a", tmp_path / name)
    (tmp_path / "c/cat").rename(tmp_path / "c/dog")
    a, b, c = input_hashes(str(tmp_path / name) for name in "abc").values()
    assert a == b != c


@pytest.fixture
def command(monkeypatch, capfd):
    """Runs `testbed` in this process. Gives its exit code and all that it said."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["testbed", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capfd.readouterr())

    return run


def scenario(folder, dataset, **keys):
    load = {"url": "http://app:8000", "files": {"f": "{{ input }}"}, "dataset": dataset, "rate": "2/s"}
    return write_scenario(
        folder, {"services": {"app": {"image": "x"}}, "load": load | keys, "duration": "9s"}
    )


@pytest.mark.parametrize(
    ("table", "said"),
    [("file\nok.wav\ngone.wav", "q.csv:3"), ("file\nbad.png", "q.csv:2"), ("file\n", "q.csv: has no rows")],
)
def test_bad_data_is_exit_2_before_anything_starts(command, tmp_path, table, said):
    make(tmp_path, {"q.csv": table, "ok.wav": None, "bad.png": "<html>"})
    code, output = command("run", scenario(tmp_path, "q.csv"), "--out", tmp_path / "run")
    assert (code, said in output, (tmp_path / "run").exists()) == (2, True, False), output


def test_samples_are_written_beside_their_originals(command, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    make(tmp_path, dict.fromkeys(["d/cat/a.png", "d/cat/b.png", "d/dog/c.png"]))
    path, out = scenario(tmp_path, "d", perturb={"kind": "downscale", "size": "8px"}), tmp_path / "out"
    code, output = command("samples", path, "--out", out, "--count", 2)
    assert code == 0, output
    listed = [json.loads(line)["fields"] for line in (out / "samples.jsonl").read_text().splitlines()]
    widths = [[Image.open(out / row[key]).width for key in ("input", "original_input")] for row in listed]
    assert widths == [[8, 48]] * 2
    assert command("samples", path, "--out", out)[0] == 2
