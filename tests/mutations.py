"""Damaging a sound file at random: its bytes, the values in its JSON, or the members of its zip."""

import io
import json
import zipfile

VALUES = [
    None, True, 0, -1, 2.5, 2**63 - 1, 1e308, "", " ", "x", "-1", "../x", "a\nb", "\0", "\ud83d",
    "é" * 3000, [], [None], [[]], [1], ["x"], [{}], {}, {"": None}, {"x": []},
]  # fmt: skip
PIECES = [
    b"\0", b"\xff", b"\xef\xbb\xbf", b"\xff\xfe", b"\r", b"\n", b"\n\n", b'"', b"'", b",", b";",
    b"\t", b"[", b"]", b"{", b"}", b"=", b"#", b"\\", b"nan", b"inf", b"-", b"1e999", b"9" * 5000,
    b"[" * 5000, b"> " * 2000, b"<", "²\u2028".encode(), b"a" * 140_000,
]  # fmt: skip


def mutate(content, chance):
    if content.startswith(b"PK") and chance.random() < 0.8:
        return _in_zip(content, chance)
    if chance.random() < 0.75:
        for parse, write in ((json.loads, json.dumps), (_from_lines, _to_lines)):
            try:
                return write(_in_value(parse(content), chance)).encode()
            except (ValueError, TypeError):
                continue
    for _ in range(chance.randint(1, 3)):
        content = _in_bytes(content, chance)
    return content


def _from_lines(content):
    return list(map(json.loads, content.splitlines()))


def _to_lines(rows):
    return "\n".join(map(json.dumps, rows))


def _in_bytes(content, chance):
    start = chance.randint(0, len(content))
    before, after = content[:start], content[start:]
    piece, length = chance.choice(PIECES), chance.choice([1, 2, 8, 60])
    lines = content.splitlines(keepends=True)
    return chance.choice(
        [
            before,
            before + after[length:],
            before + piece + after,
            before + piece + after[length:],
            before + chance.randbytes(length) + after[length:],
            b"".join(chance.choices(lines, k=len(lines))),
        ]
    )


def _in_value(value, chance, depth=0):
    if not (value and isinstance(value, list | dict)) or chance.random() < 0.03 + 0.04 * depth:
        return chance.choice(VALUES)
    key = chance.choice(range(len(value)) if isinstance(value, list) else list(value))
    roll = chance.random()
    if roll < 0.1:
        del value[key]
    elif roll < 0.15 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = _in_value(value[key], chance, depth + 1)
    return value


def _in_zip(content, chance):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        chosen = chance.choice(old.namelist())
        for name in old.namelist():
            if name != chosen:
                new.writestr(name, old.read(name))
            elif chance.random() < 0.9:
                new.writestr(name, mutate(old.read(name), chance))
    return packed.getvalue()
