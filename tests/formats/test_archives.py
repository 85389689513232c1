import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, MOOD, checkpointed, scaled

import tfinspect
from tfinspect.base import limits


def packed(members, kind="gztar"):
    """An archive of files and folders, by their names in it. Its own name tells nothing."""
    for name, source in members.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, Path("tree", name))
    return str(Path(shutil.make_archive("made", kind, "tree")).rename("parcel").name)


def tar_with(name, **fields):
    with tarfile.open("parcel", "w:gz") as archive:
        archive.add(DIGITS, "model.pb")
        member = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(member, field, value)
        archive.fileobj.write(member.tobuf())
    return "parcel"


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_the_one_model_at_any_depth(run, kind):
    path = packed({"a/b/1": KERAS, "README.md": __file__, "__MACOSX/a/._x.pb": DIGITS}, kind)
    found = run("info", path, "--json").json
    assert (found["kind"], found["path"], found["parameters"]) == ("savedmodel", "parcel", 3818)


def test_values_and_assets():
    wanted = tf.saved_model.load(str(MOOD)).signatures["serving_default"](tf.constant(["good"]))["score"]
    with tfinspect.load(packed({"mood": MOOD})) as model:
        assert model.eval("score", {"words": ["good"]}) == wanted
        with pytest.raises(tfinspect.UsageError, match="part of the model"):
            model.writable("parcel")


def test_several_are_listed_and_a_path_picks_one(run):
    path = packed({"zoo/frozen": DIGITS, "zoo/served": KERAS, "zoo/run": Path(checkpointed(scaled)).parent})
    assert run("ls", path).fails(2, "parcel/zoo/frozen", "parcel/zoo/served", "parcel/zoo/run")
    kinds = [run("info", f"{path}/zoo/{name}", "--json").json["kind"] for name in ("frozen", "served", "run")]
    assert kinds == ["graphdef", "savedmodel", "metagraph"]
    missed = run("ls", f"{path}/zoo/servd")
    assert missed.fails(3, "parcel/zoo/servd does not exist", "served") and "members" not in missed.err


def test_a_zip_from_windows(run):
    with zipfile.ZipFile("parcel", "w") as archive:
        for path in filter(Path.is_file, KERAS.rglob("*")):
            archive.writestr("\\".join(["model", *path.relative_to(KERAS).parts]), path.read_bytes())
    assert run("check", "parcel", "--json").json == []


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_a_cut_archive_says_so(run, kind):
    path = Path(packed({"model": KERAS}, kind))
    whole = path.read_bytes()
    for length in (len(whole) // 1024 * 512, len(whole) // 3, 600) + (len(whole) - 3,) * (kind != "tar"):
        path.write_bytes(whole[:length])
        assert run("ls", path).fails(3, "truncated")


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_a_flipped_bit_is_noticed(run, kind):
    path = Path(packed({"model.pb": DIGITS}, kind))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert run("ls", path).fails(3, "corrupt")


@pytest.mark.parametrize(
    ("name", "fields", "says"),
    [
        ("../outside.txt", {}, "outside its folder"),
        ("/outside.txt", {}, "outside its folder"),
        ("link", {"type": tarfile.SYMTYPE, "linkname": "../outside.txt"}, "is a link"),
        ("huge", {"size": 5 << 30}, "unpacks to more than"),
    ],
)
def test_members_that_are_refused(run, name, fields, says):
    before = tfinspect.cache_entries()
    assert run("ls", tar_with(name, **fields)).fails(3, says)
    assert len(tfinspect.cache_entries()) == len(before)


def test_a_zip_is_held_to_the_same_rules(run, monkeypatch):
    for names, says in ((["..\\outside"], "outside its folder"), ("abc", "more than 2 members")):
        monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 2)
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for name in names:
                archive.writestr(name, "")
        Path("parcel").write_bytes(data.getvalue())
        assert run("ls", "parcel").fails(3, says)


def test_a_python_without_the_safe_filter_says_so(run, monkeypatch):
    monkeypatch.delattr(tarfile, "data_filter")
    assert run("ls", packed({"old/python.pb": DIGITS})).fails(3, "3.11.4", "unpack it yourself")


def test_folders_past_the_limit_on_depth(run):
    with zipfile.ZipFile("deep.zip", "w") as archive:
        archive.write(DIGITS, "a/" * 1200 + "model.pb")
    assert run("info", "deep.zip").fails(3, f"more than {limits.ARCHIVE_DEPTH} deep")
    assert run("info", packed({"a/" * limits.ARCHIVE_DEPTH + "model.pb": DIGITS})).status == 0


@pytest.mark.parametrize("beside", ["config.json", "config.json metadata.json", "a:b/notes.txt"])
def test_other_files_beside_the_model(run, beside):
    Path("other").write_text('{"class_name": "cat"}')
    path = packed({"model.pb": DIGITS} | dict.fromkeys(beside.split(), "other"), "zip")
    assert run("info", path, "--json").json["kind"] == "graphdef"
