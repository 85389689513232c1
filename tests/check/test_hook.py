"""The pre-commit hook, run by pre-commit itself."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import keras
import tensorflow as tf
import yaml
from graphs import MOOD, ROOT, SAMPLES, checkpointed, saved_v2, scaled


def run_hook():
    """The hook as it is published, but in this environment, so that TensorFlow is not installed again."""
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system", "args": ["--json"]}]}]}
    Path(".pre-commit-config.yaml").write_text(json.dumps(config))
    git("add", "--all")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = [sys.executable, "-m", "pre_commit", "run", "--verbose"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--no-gpg-sign", "-m", "Change")
    return done


def git(*words):
    subprocess.run(["git", *words], check=True, capture_output=True)


def write_files(**texts):
    for name, text in texts.items():
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_text(text)


def test_the_hook_checks_the_model_that_a_changed_file_belongs_to():
    git("init")
    write_files(**{"Player.cs.meta": "fileFormatVersion: 2\n"})
    assert run_hook().returncode == 0

    Path("words.txt").write_text("a")
    members = {"words": tf.saved_model.Asset("words.txt"), "scale": tf.Variable(2.0)}
    saved_v2(lambda module, x: (x * module.scale, tf.io.read_file(module.words)), path="mood", **members)
    checkpointed(scaled, "training/model.ckpt-7")
    write_files(**{"Scenes.meta": "fileFormatVersion: 2\n", "site/assets/style.css": "a {}", "words.index": "a"})
    done = run_hook()
    assert done.returncode == 0, done.stdout

    for data in [*Path("mood/variables").glob("*.data-*"), *Path("training").glob("*.data-*")]:
        data.write_bytes(b"cut")
    done = run_hook()
    assert done.returncode == 1
    found = json.loads(done.stdout[done.stdout.index("\n[") :])
    assert [(each["model"], each["rule"]) for each in found] == [
        ("mood/saved_model.pb", "missing-weights"),
        ("training/model.ckpt-7.meta", "missing-weights"),
    ]

    [asset] = Path("mood/assets").iterdir()
    asset.rename(asset.with_name("renamed.txt"))
    assert "missing-asset" in run_hook().stdout


def test_files_of_no_model_pass(run):
    write_files(**{"assets/logo.svg": "<svg/>"})
    for format in ("json", "junit", "github", "tsv"):
        assert run("check", "--changed", "assets/logo.svg", "--format", format).status == 0


def test_changed_keras_and_tflite_files_are_checked_but_not_other_hdf5(run):
    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x)]).save("model.h5")
    with h5py.File("data.h5", "w") as file:
        file["rows"] = [1, 2]
    Path("cut.tflite").write_bytes((SAMPLES / "digits_int8.tflite").read_bytes()[:900])
    found = json.loads(run("check", "--changed", "model.h5", "data.h5", "cut.tflite", "--json").out)
    assert [(each["model"], each["rule"]) for each in found] == [
        ("model.h5", "unsafe-layer"),
        ("cut.tflite", "unreadable"),
    ]


def test_whatever_opens_as_a_model_is_checked(run):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x)])
    model.save("best.hdf5")
    Path("tree").mkdir()
    model.save("tree/a.keras")
    shutil.unpack_archive("tree/a.keras", "unzipped", "zip")
    shutil.copy("tree/a.keras", "renamed.bin")
    shutil.make_archive("one", "gztar", "tree")
    shutil.copytree(MOOD, "tree/mood")
    shutil.copy("best.hdf5", "tree/mood/b.h5")
    shutil.make_archive("three", "zip", "tree")
    write_files(**{"wired.txt": 'versions {} node { name: "a" op: "Neg" input: "absent" }'})
    write_files(**{"pointer.pb": "version https://git-lfs.github.com/spec/v1"})
    write_files(**{"docs/labels.pbtxt": 'item { id: 1 name: "cat" }', "docs/pipe.pbtxt": 'node { calculator: "A" }'})
    shutil.make_archive("docs", "zip", "docs")
    changed = ["best.hdf5", "unzipped/config.json", "renamed.bin", "one.tar.gz", "three.zip", "wired.txt", "pointer.pb"]
    result = run("check", "--changed", *changed, "docs/labels.pbtxt", "docs/pipe.pbtxt", "docs.zip", "--json")
    failed = dict.fromkeys(each["model"] for each in json.loads(result.out))
    assert list(failed) == [
        *("best.hdf5", "unzipped", "renamed.bin", "one.tar.gz", "three.zip/a.keras", "three.zip/mood/b.h5"),
        *("wired.txt", "pointer.pb"),
    ]
