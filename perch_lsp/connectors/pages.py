"""Turns a fetched page into text, and HTML into Markdown. It is slow to import, so loads late."""

import codecs
import contextlib
import re
import warnings
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from perch_lsp.connectors.content import Blob, Content
from perch_lsp.knowledge.decoding import decode_text

_HTML_CHARACTERS = 3_000_000  # converting takes some seconds for each million
_ENOUGH = 200  # characters of text that a part needs to count as the page's main content
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_TEXT_TYPE = re.compile(r"^text/|json|xml$|yaml|toml|script|x-sh$")
_HIDDEN = ["head", "script", "style", "template", "svg", "canvas", "iframe", "select", "dialog"]
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-([\w+#]+)")
# Browsers read these labels as their supersets, and pages count on that.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}

warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # as for a page that is only a URL


def read(data: bytes, media_type: str, charset: str | None, url: str) -> Content:
    is_vague = media_type in ("", "application/octet-stream")
    looks_like_html = data[:1024].lstrip().lower().startswith((b"<!doctype h", b"<html"))
    is_html = media_type in _HTML_TYPES or (is_vague and looks_like_html)
    if data.startswith(b"%PDF-"):
        return Content("", [Blob("application/pdf", data)])
    if is_html or is_vague or _TEXT_TYPE.search(media_type):
        text = _decode(data, charset, is_html).replace("\r\n", "\n")
        if is_html:
            return Content(_markdown(text, url))
        if "\0" not in text:
            return Content(text)
    return Content("", [Blob(media_type, data)])


def _decode(data: bytes, charset: str | None, is_html: bool) -> str:
    """Use the charset that the page declares, if any. As in a browser, bad bytes don't void it."""
    data, marked = EncodingDetector.strip_byte_order_mark(data)
    declared = EncodingDetector.find_declared_encoding(data[:4096], is_html, True)
    for label in filter(None, [marked, charset, declared]):
        with contextlib.suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            return data.decode(_SUPERSETS.get(name, name), "replace")
    return decode_text(data)


def _markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html[:_HTML_CHARACTERS], "lxml")
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    if base := soup.find("base", href=True):
        url = _absolute(url, base["href"]) or url
    scripted = soup.find("script") is not None
    for tag in soup.find_all(_is_invisible):
        tag.extract()
    body = _main(soup)
    for tag in body.find_all(["a", "img"]):
        key = "href" if tag.name == "a" else "src"
        tag.attrs = {key: _absolute(url, tag.get(key, "")), "alt": tag.get("alt") or ""}
        if tag.name == "img" and not (tag["alt"] and tag["src"]):
            tag.replace_with(str(tag["alt"]))
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        escape_underscores=False,  # names in code would no longer match
        escape_asterisks=False,
        table_infer_header=True,
        code_language_callback=_language,
    )
    try:
        text = converter.convert_soup(body)
    except RecursionError:
        text = body.get_text("\n", strip=True)
    text = re.sub(r"\n{4,}", "\n\n", text).strip()
    parts = [f"Title: {title}" if title else "", text]
    if html[_HTML_CHARACTERS:]:
        parts.append(f"[Only the first {_HTML_CHARACTERS:,} characters of its HTML were read.]")
    elif scripted and len(text) < 100:
        parts.append("[It has little text: it may need a browser to run its scripts.]")
    return "\n\n".join(filter(None, parts))


def _is_invisible(tag: Tag) -> bool:
    """Return whether a reader can't see this tag. Prompt injections hide in such tags.

    A hidden tab panel counts as visible, since the reader can open it.
    """
    if tag.name in _HIDDEN or "headerlink" in tag.get_attribute_list("class"):
        return True
    if tag.name in ("html", "body") or tag.get("role") == "tabpanel":
        return False
    if str(tag.get("id")).startswith("S:"):  # React streams content hidden, then moves it into view
        return False
    is_hidden = tag.get("hidden") not in (None, "until-found")
    return is_hidden or bool(_HIDING_STYLE.search(str(tag.get("style", ""))))


def _main(soup: BeautifulSoup) -> Tag:
    """Return the main content, without the site's menus unless little else is there."""
    marked = soup.find_all(lambda tag: tag.name == "main" or tag.get("role") == "main")
    if marked and _length(best := max(marked, key=_length)) > _ENOUGH:
        return best
    menus = soup.find_all(["nav", "footer"])
    if _length(soup) - sum(map(_length, menus)) > _ENOUGH:
        for tag in menus:
            tag.extract()
    return soup


def _length(tag: Tag) -> int:
    return len(tag.get_text(strip=True))


def _absolute(base: str, link: object) -> str:
    """Return an absolute URL, or "" for a link to no other page, such as a script or data URL."""
    with contextlib.suppress(ValueError):
        if (text := str(link).strip()) and not text.startswith("#"):
            whole = urljoin(base, text).replace(" ", "%20")
            return whole if whole.startswith(("http:", "https:", "mailto:")) else ""
    return ""


def _language(pre: Tag) -> str:
    near = [pre.find("code"), pre, pre.parent, pre.parent and pre.parent.parent]
    classes = (name for tag in near if tag for name in tag.get_attribute_list("class") if name)
    found = _LANGUAGE.search(" ".join(classes))
    return found[1] if found else ""
