"""What a source file names in quotes, where using it raises no audit event."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.credentials import is_secret_name

_QUOTED_PATH = re.compile(r"""(?=["']([\w.][\w./-]{0,200})["'])""")
_QUOTED_VARIABLE = re.compile(r"""(?:environ(?:\.get)?[\[(]|getenv\()\s*["'](\w+)["']""")
_SET_BY_LAUNCHERS = re.compile(
    r"(SLURM|SUBMITIT|CUDA|NCCL|OMP|MASTER|LOCAL|TORCHELASTIC)_.*|RANK|WORLD_SIZE|TMPDIR|HOSTNAME"
)
_READ_BY_COMPILED_CODE = re.compile(
    r".+\.(safetensors|gguf|onnx|parquet|arrow|feather|faiss|index|h5|model|bin|duckdb)"
)
_OTHER_DATA = re.compile(r".+\.(txt|md|jsonl?|ya?ml|toml|[ct]sv|ini|cfg|jinja|j2|pkl|pt|np[yz]|db)")
_DEEPEST = 3


class Mentions:
    def __init__(self, source: Path) -> None:
        self._text = source.read_text("utf-8", errors="replace")
        self._names = sorted(set(_QUOTED_PATH.findall(self._text)))
        self._starts = source.parent, Path()

    def variables(self) -> list[str]:
        names = _QUOTED_VARIABLE.findall(self._text)
        return [n for n in names if not (is_secret_name(n) or _SET_BY_LAUNCHERS.fullmatch(n))]

    def files(self) -> Iterator[Path]:
        """Those that are missing, which the code may test for, and those that it opens unseen."""
        unseen = list(filter(_READ_BY_COMPILED_CODE.fullmatch, self._names))
        for name in (*unseen, *filter(_OTHER_DATA.fullmatch, self._names)):
            yield from (each / name for each in self._starts if not os.path.exists(each / name))
        for folder in self._folders() if unseen else ():
            yield from filter(os.path.isfile, (folder / name for name in unseen))

    def links(self) -> Iterator[Path]:
        """Such as `latest`. Code that resolves one opens only its target."""
        firsts = {name.removeprefix("./").partition("/")[0] for name in self._names}
        return filter(os.path.islink, (start / n for start in self._starts for n in sorted(firsts)))

    def _folders(self) -> list[Path]:
        """Those that the quoted names can be joined into, as in `HERE / "weights" / "v2"`."""
        found = level = [*self._starts, self._starts[0].parent]
        steps = [name for name in self._names if name.strip("./")]
        for _ in range(_DEEPEST):
            level = list(filter(os.path.isdir, (each / step for each in level for step in steps)))
            found = [*found, *level]
        return found
