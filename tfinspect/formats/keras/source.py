"""A Keras file as data, in its three forms: a zip, the same unzipped, and HDF5."""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from tfinspect.base import files, limits
from tfinspect.base.errors import LimitError, ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.base.text import brief, size
from tfinspect.formats.archives.unpack import refuse_deep, unpacked
from tfinspect.formats.keras.judge import OUTSIDE, Objection, refuse
from tfinspect.formats.keras.repairs import repaired

_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"


class Staged(NamedTuple):
    path: Path
    elements: int  # of the weights that it stores
    bytes: int  # of those and of the file itself


class Source:
    """`config` is None for a file that has only weights. `shown` is the path for messages."""

    def __init__(self, path: Path, shown: Path, form: str) -> None:
        self.path, self.shown, self.form = path, shown, form
        self.config: object = None
        self.training: list[object] = []  # the configurations of losses, metrics and optimisers
        self.version = ""  # of the Keras that wrote it, if the file says
        self.backend = ""  # that Keras ran on, if an .h5 says
        with self._reading():
            self._members = self._list_members()
            self.files = [path / name for name in self._members] if form == "folder" else [path]
            self.snapshot = Snapshot(self.files)
            self.size = sum(file.stat().st_size for file in self.files)
            if form == "hdf5":
                self._read_attributes()
            else:
                self._read_members()

    @property
    def is_keras2(self) -> bool:
        return self.version.startswith(("1.", "2."))

    @property
    def built_with(self) -> object:
        """The shapes of the inputs that a subclassed model was built on, if the file says."""
        built = self.config.get("build_config") if isinstance(self.config, dict) else None
        return built.get("input_shape") if isinstance(built, dict) else None

    @property
    def is_subclass(self) -> bool:
        return isinstance(self.config, dict) and self.config["class_name"] not in ("Functional", "Model")

    @property
    def weights_file(self) -> Path:
        """The HDF5 file that has the weights."""
        return (
            self.path
            if self.form == "hdf5"
            else (self.path if self.form == "folder" else unpacked(self.path)) / _WEIGHTS
        )

    def stage(self, folder: Path) -> Staged:
        """Write the private copy that Keras gets. It holds the configuration that was checked, and names no file."""
        from tfinspect.formats.keras import hdf5

        weights = folder / "model.h5"
        with self._reading(), self._open(_WEIGHTS) as original, weights.open("wb") as copy:
            shutil.copyfileobj(original, copy)
        with hdf5.opened(weights, self.shown) as file:
            arrays = hdf5.datasets(file, self.shown).values()
            elements, total = sum(each.size or 0 for each in arrays), sum(each.nbytes for each in arrays)
        if total > max(4 * limits.KERAS_WEIGHTS_FREELY, limits.UNPACKED_RATIO * weights.stat().st_size):
            raise LimitError(
                f"{self.shown} declares {size(total)} of weights, far more than it stores. Check where it came from."
            )
        if self.form == "hdf5":
            with self._reading():
                hdf5.write_config(weights, json.dumps(self.config))
        path = weights if self.form == "hdf5" else self._zip_with(weights)
        self.snapshot.verify()
        return Staged(path, elements, total + sum(each.stat().st_size for each in self.files))

    def _zip_with(self, weights: Path) -> Path:
        staged = weights.with_suffix(".keras")
        with self._reading(), zipfile.ZipFile(staged, "w") as archive:
            archive.writestr(_CONFIG, json.dumps(self.config))
            archive.writestr(_METADATA, json.dumps({"keras_version": self.version}))
            archive.write(weights, _WEIGHTS)
            for name in self._members:
                if name.startswith("assets/"):
                    with self._open(name) as original, archive.open(name, "w", force_zip64=True) as copy:
                        shutil.copyfileobj(original, copy)
        weights.unlink()
        return staged

    def _list_members(self) -> list[str]:
        if self.form == "hdf5":
            return []
        if self.form == "folder":
            assets = sorted(each for each in (self.path / "assets").rglob("*") if each.is_file())
            homes = (self.path.resolve(), (self.path / _CONFIG).resolve().parent)  # a download cache has only links
            is_shared = homes[0] != homes[1]
            strays = [
                each.name
                for each in assets
                if not each.resolve().is_relative_to(homes[0]) and not (is_shared and each.resolve().parent == homes[1])
            ]
            names = [name for name in (_CONFIG, _METADATA, _WEIGHTS) if (self.path / name).is_file()]
            names += [each.relative_to(self.path).as_posix() for each in assets]
        else:
            with zipfile.ZipFile(self.path) as archive:
                members = {each.filename: each.file_size for each in archive.infolist() if not each.is_dir()}
            names, total = list(members), sum(members.values())
            if total > max(limits.DECOMPRESSED_BYTES, limits.UNPACKED_RATIO * self.path.stat().st_size):
                raise LimitError(f"{self.shown} unpacks to {size(total)}, implausibly much. Check where it came from.")
            for name in names:
                refuse_deep(self.shown, name)
            strays = [name for name in names if ".." in name.replace("\\", "/").split("/")]
        refuse((Objection(None, OUTSIDE, f"has a part, {brief(n)}, that leads outside it") for n in strays), self.shown)
        return names

    def _read_attributes(self) -> None:
        from tfinspect.formats.keras import hdf5

        with hdf5.opened(self.path, self.shown) as file:
            text = hdf5.text_attribute(file, "model_config")
            training = hdf5.text_attribute(file, "training_config")
            self.version = hdf5.text_attribute(file, "keras_version") or ""
            weights = file.get("model_weights", getlink=True)
            holders = [file, file["model_weights"]] if isinstance(weights, hdf5.HardLink) else [file]
            self.backend = next(filter(None, (hdf5.text_attribute(each, "backend") for each in holders)), "")
        if text is not None:
            self._accept(json.loads(text, object_hook=repaired))
            with suppress(ValueError):  # then Keras cannot read it either
                self.training.append(json.loads(training or "null"))

    def _read_members(self) -> None:
        with self._open(_CONFIG) as file:
            self._accept(json.loads(_text_of(file), object_hook=self._without_training))
        if _METADATA in self._members:
            with self._open(_METADATA) as file:
                facts = json.loads(_text_of(file))
            self.version = str(facts.get("keras_version", "")) if isinstance(facts, dict) else ""
        if _WEIGHTS not in self._members:
            raise ReadError(f"{self.shown} has a Keras configuration, but no {_WEIGHTS}. Save the model again.")

    def _without_training(self, stored: dict[str, object]) -> dict[str, object]:
        """Keras would make the losses and optimiser of an inner model even when told not to. No graph needs them."""
        if "class_name" in stored and "compile_config" in stored:
            self.training.append(stored.pop("compile_config"))
        return repaired(stored)

    def _accept(self, config: object) -> None:
        if not isinstance(config, dict) or "class_name" not in config:
            raise ReadError(
                f"{self.shown} is laid out like a Keras model (.keras) or an .h5, but its configuration describes "
                "none. Save the model again, or give the model's own file."
            )
        self.config = config

    @contextmanager
    def _open(self, member: str) -> Iterator[IO[bytes]]:
        if self.form == "zip":
            with zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
                yield file
        else:
            with open(self.path / member if self.form == "folder" else self.path, "rb") as file:
                yield file

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ReadError(
                f"Cannot read {self.shown}: {files.reason(error)}. Check its permissions, and the space on the disk."
            ) from None
        except (ValueError, RuntimeError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise ReadError(
                f"{self.shown} is a Keras model (.keras) or an .h5, but truncated or corrupt: "
                f"{brief(str(error), 100)}. Copy or download it again."
            ) from None


def _text_of(file: IO[bytes]) -> bytes:
    text = file.read(limits.TEXT_BYTES // 4)
    if file.read(1):
        raise ValueError(f"its {os.path.basename(file.name)} is longer than {size(len(text))}")
    return text
