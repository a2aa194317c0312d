"""Bytes of an unknown encoding, as text."""

import pytest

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


def test_an_installed_detector_is_never_asked(monkeypatch):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda _: "koi8-r")
    assert decode_text(b"th\xe9") == "thé"
    assert decode_text(b"th\xe9 \x81") == "thé \x81"  # Windows-1252 has no 0x81


@pytest.mark.parametrize("codec", UNICODE)
@pytest.mark.parametrize("start", ["#", "# ", "# a"])
def test_a_long_file_is_cut_between_characters(tmp_path, start, codec):
    text = start + "茶" * 300_000 + "\n"
    (file := tmp_path / "AGENTS.md").write_bytes(text.encode(codec))
    read = read_text(file)
    assert 100_000 < len(read) < len(text)
    assert text.startswith(read)
