"""Bytes of an unknown encoding, as text."""

import pytest

from perch_lsp.app.config import SettingsLayers
from perch_lsp.home import Home
from perch_lsp.knowledge.decoding import decode_text
from perch_lsp.knowledge.reader import read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("codec", [*UNICODE, "cp1252"])
@pytest.mark.parametrize(
    "text", ["", "é", "Zoë", "- “thé” for 5 €\r\n", '<?xml version="1.0" encoding="koi8-r"?> é']
)
def test_every_encoding_gives_the_same_text_and_logs_nothing(text, codec, caplog):
    assert decode_text(text.encode(codec)) == text
    assert caplog.records == []


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Привет, 日本語 café".encode() + b"\xa0it\x92s", "Привет, 日本語 café\xa0it’s"),
        ("“hi” €".encode("cp1252") + b"\x81", "“hi” €\ufffd"),  # Windows-1252 has no 0x81
        ("“hi”".encode("utf-16") + b"\n", "“hi”\n"),  # as after `echo >>`
    ],
)
def test_a_stray_byte_affects_no_other_character(data, text):
    assert decode_text(data) == text


def test_a_stray_byte_in_a_comment_leaves_a_deny_rule_whole(tmp_path):
    rule = '[rules]\ndeny = ["read(données/**)"]\n'
    (tmp_path / "config.toml").write_bytes(b"# it\x92s private\n" + rule.encode())
    loaded = SettingsLayers(Home(tmp_path, tmp_path), {}).read([], trusted=False)
    assert loaded.settings.rules.deny == ["read(données/**)"]


@pytest.mark.parametrize("codec", UNICODE)
@pytest.mark.parametrize("start", ["#", "# ", "# a"])
def test_cutting_a_long_file_garbles_at_most_its_last_character(tmp_path, start, codec):
    text = start + "茶" * 300_000 + "\n"
    (file := tmp_path / "AGENTS.md").write_bytes(text.encode(codec))
    read = read_text(file)
    assert 100_000 < len(read) < len(text)
    assert text.startswith(read[:-2])
