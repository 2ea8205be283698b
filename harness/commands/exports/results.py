"""Moving results between stores, as a zip archive without weights."""

import tempfile
import zipfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from harness.commands.rerun.kit import rerun_kit
from harness.errors import InputError
from harness.files import replacing
from harness.human.ratings import add_ratings, load_ratings, ratings_file
from harness.human.stand_ins import StandIns, stand_ins_file
from harness.human.study import load_studies, study_file
from harness.progress import say
from harness.specs import listed
from harness.store.lineage import stages_of
from harness.store.results import load_results
from harness.store.store import MANIFEST, MARKER, MODEL_FOLDER, DamagedStage, Store, StoredStage
from harness.suites.archives import UNREADABLE_ZIP

MAX_UNPACKED_BYTES = 16 << 30


def export_results(
    store: str | PathLike[str],
    archive: str | PathLike[str],
    *,
    rerun: bool = False,
    include: Sequence[str | PathLike[str]] = (),
) -> int:
    """Write all that scoring and reporting need, and return the number of results.

    `rerun` adds a folder with the commands, code, configuration and versions, and lists its files.
    `include` names files or folders for it that would be left out, such as data.
    """
    if include and not rerun:
        raise InputError("--include adds files to what --rerun packs; give both")
    source = Store.existing(Path(store))
    results = load_results(source)
    if Path(archive).suffix.lower() != ".zip":
        raise InputError(f"the export is a zip archive; end {archive} with .zip")
    kit = rerun_kit(source, [Path(each) for each in listed(include)]) if rerun else None
    with (
        replacing(Path(archive)) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed,
    ):
        paths = [source.root / MARKER, *source.results.glob("*.json")]
        for study in load_studies(source):
            paths.append(study_file(source, study.id))
            paths += filter(Path.exists, [ratings_file(source, study.ratings_name)])
            paths += filter(Path.exists, [stand_ins_file(source, study)])
        for stage in stages_of(source, results):
            paths += [stage.folder / name for name in _portable_files(stage)]
            paths += filter(Path.exists, [ratings_file(source, stage.name)])
        for path in paths:
            packed.write(path, path.relative_to(source.root))
        if kit:
            kit.add_to(packed)
    if kit:
        say(kit.listing)
    return len(results)


def merge_results(archive: str | PathLike[str], store: str | PathLike[str] = "runs") -> int:
    """Add an export's results to a store, and return how many were new. Nothing is overwritten."""
    target = Store(Path(store))
    target.create()
    # Inside the store, so that each stage then moves in with one rename.
    with tempfile.TemporaryDirectory(dir=target.root, prefix=".merge-") as unpacked:
        _unpack(Path(archive), Path(unpacked))
        try:
            source = Store.existing(Path(unpacked))
            results = load_results(source)
            stages = stages_of(source, results)
            studies = load_studies(source)
            rated = [*(stage.name for stage in stages), *(each.ratings_name for each in studies)]
            ratings = {name: load_ratings(source, name) for name in rated}
            stand_ins = {each.id: StandIns.load(source, each) for each in studies}
        except (DamagedStage, InputError) as error:
            cause = str(error).replace(f"{unpacked}/", "").replace(unpacked, "it")
            raise InputError(f"{archive} cannot be merged: {cause}") from error
        for stage in stages:
            with target.locked(stage.name.rpartition("-")[0]):
                try:
                    target.stage(stage.name)
                except DamagedStage:
                    target.adopt(stage.folder, stage.name)
    for study in studies:
        if not study_file(target, study.id).exists():
            study.save(target)
        stand_ins[study.id].add_to(target, study, update=False)
    for name in filter(ratings.get, ratings):
        add_ratings(target, name, ratings[name], update=False)
    known = {result.name for result in load_results(target)}
    new = [result for result in results if result.name not in known]
    for result in new:
        result.save(target)
    return len(new)


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            if MARKER not in packed.namelist():
                raise zipfile.BadZipFile(f"it has no {MARKER}")
            if sum(member.file_size for member in packed.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{archive} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")
            packed.extractall(folder)  # which drops any `..` or root from a member's name
    except (*UNREADABLE_ZIP, FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"{archive} is not a file from `harness store export`: {error}") from error


def _portable_files(stage: StoredStage) -> list[str]:
    names = [MANIFEST, *stage.manifest["files"]]
    return [name for name in names if not name.startswith(f"{MODEL_FOLDER}/")]
