"""Damaging a sound file at random: its bytes, its words, its JSON, or the members of its zip."""

import io
import json
import re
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
WORDS = [
    b"", b"0", b"-1", b"1.5", b"1e999", b"nan", b"99999999", b"9" * 30, b"9" * 5000, b"true",
    b"none", b"null", b"[]", b"{}", b'""', b"\\ud83d", "²".encode(), b"2026-01-02", b"[" * 5000,
    b"(" * 300 + b"a" + b")" * 300,
]  # fmt: skip


def mutate(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.8:
        return _in_zip(content, rng)
    if rng.random() < 0.75:
        for parse, write in ((json.loads, json.dumps), (_from_lines, _to_lines)):
            try:
                return write(_in_value(parse(content), rng)).encode()
            except (ValueError, TypeError):
                continue
    if rng.random() < 0.5 and (words := list(re.finditer(rb"[\w.]+", content))):
        numbers = [each for each in words if each[0][:1].isdigit()]
        word, other = rng.choice(rng.choice([words, numbers or words])), rng.choice(words)[0]
        return content[: word.start()] + rng.choice([*WORDS, other, other]) + content[word.end() :]
    for _ in range(rng.randint(1, 3)):
        content = _in_bytes(content, rng)
    return content


def _from_lines(content):
    return list(map(json.loads, content.splitlines()))


def _to_lines(rows):
    return "\n".join(map(json.dumps, rows))


def _in_bytes(content, rng):
    start = rng.randint(0, len(content))
    before, after = content[:start], content[start:]
    piece, length = rng.choice(PIECES), rng.choice([1, 2, 8, 60])
    lines = content.splitlines(keepends=True)
    return rng.choice(
        [
            before,
            before + after[length:],
            before + piece + after,
            before + piece + after[length:],
            before + rng.randbytes(length) + after[length:],
            b"".join(rng.choices(lines, k=len(lines))),
        ]
    )


def _in_value(value, rng, depth=0):
    if not (value and isinstance(value, list | dict)) or rng.random() < 0.03 + 0.04 * depth:
        return rng.choice(VALUES)
    key = rng.choice(range(len(value)) if isinstance(value, list) else list(value))
    roll = rng.random()
    if roll < 0.1:
        del value[key]
    elif roll < 0.15 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = _in_value(value[key], rng, depth + 1)
    return value


def _in_zip(content, rng):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        chosen = rng.choice(old.namelist())
        for name in old.namelist():
            if name != chosen:
                new.writestr(name, old.read(name))
            elif rng.random() < 0.9:
                new.writestr(name, mutate(old.read(name), rng))
    return packed.getvalue()
