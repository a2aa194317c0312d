"""Fetches pages, and searches through the user's endpoint. httpx2 is imported on first use."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from attrs import evolve

from perch_lsp.connectors.content import Content
from perch_lsp.connectors.variables import expand, expand_headers
from perch_lsp.errors import PerchError
from perch_lsp.lazy_imports import import_in_thread
from perch_lsp.permissions.hosts import parse_url, reach, reach_of_peer
from perch_lsp.settings.connectors import WebSettings
from perch_lsp.types.changes import Remote, RemoteKind
from perch_lsp.workspace.text import one_line

_ERROR_CHARACTERS = 2000
_RESULTS = 10
_RESULT_LISTS = ("results", "items", "organic_results", "organic", "data")

# Host names that look public, and the private addresses that they turned out to resolve to.
_private_addresses: dict[str, str] = {}


def describe_fetch(address: str) -> Remote:
    """Describe a fetch of `address`, for the permission check."""
    url, site = parse_url(address)
    private = _private_addresses.get(site.host)
    return Remote(RemoteKind.FETCH, str(site), url, private_address=private)


async def fetch(allowed: Remote) -> Content:
    await import_in_thread("perch_lsp.connectors.fetching")
    from perch_lsp.connectors.fetching import MAX_BYTES, CrossSiteRedirect, PrivateAddress, get

    url, site = parse_url(allowed.request)
    expected = (
        reach_of_peer(allowed.private_address) if allowed.private_address else reach(site.host)
    )
    try:
        page = await get(url, {}, expected)
    except CrossSiteRedirect as redirect:
        return Content(f"{url} redirects to {redirect}", moved_to=str(redirect))
    except PrivateAddress as private:
        _private_addresses[site.host] = str(private)
        raise PerchError(
            f"{site.host} leads to the private address {private}, so nothing was sent. If the task "
            "needs that, call web_fetch again, and it will be judged as such."
        ) from None
    content, head = await page.content(), [f"Address: {page.url}"]
    if page.status >= 400:
        excerpt = content.text[:_ERROR_CHARACTERS]
        return Content(f"{page.url} answered HTTP {page.status}.\n\n{excerpt}".strip(), failed=True)
    if page.is_cut and content.blobs:
        raise PerchError(f"{page.url} is a file of over {MAX_BYTES:,} bytes. Use a command.")
    head += [f"[Only its first {MAX_BYTES:,} bytes were fetched.]"] if page.is_cut else []
    body = content.text if content.text or content.blobs else "(It is empty.)"
    return evolve(content, text="\n".join([*head, body]).rstrip())


def search_service(settings: WebSettings) -> str:
    """Return the search endpoint's host, to show. The rest of its address may hold a key."""
    found = re.match(r"\w+://(?:[^/@]*@)?([^/?#]+)", settings.search_url or "")
    return found[1] if found else "web.search_url"


async def search(query: str, settings: WebSettings, environ: Mapping[str, str]) -> Content:
    await import_in_thread("perch_lsp.connectors.fetching")
    from perch_lsp.connectors.fetching import CrossSiteRedirect, get

    try:
        url = expand(settings.search_url or "", environ)
        if "{query}" not in url:  # SearXNG's form
            url += f"{'&' if urlsplit(url).query else '?'}format=json&q={{query}}"
        headers = {"accept": "application/json", **expand_headers(settings.search_headers, environ)}
        page = await get(url.replace("{query}", quote(query, safe="")), headers, None)
        if page.status >= 400:
            raise PerchError(f"It answered HTTP {page.status}.")
    except (PerchError, ValueError, CrossSiteRedirect) as error:
        why = "It redirects to another site." if isinstance(error, CrossSiteRedirect) else error
        raise PerchError(f"The search through web.search_url failed. {why}") from None
    try:
        results = _results(json.loads(page.data))
    except (ValueError, RecursionError):
        results = None
    if results is None:
        return await evolve(page, url=page.url.partition("?")[0]).content()
    rows = [_row(number, one) for number, one in enumerate(results[:_RESULTS], 1)]
    return Content("\n".join(rows) or "Nothing was found.")


def _results(answer: Any) -> list[dict[str, Any]] | None:
    if isinstance(answer, list):
        rows = [one for one in answer if isinstance(one, dict) and {"url", "link"} & set(one)]
        return rows if rows or not answer else None
    inner = (answer.get(key) for key in ("web", *_RESULT_LISTS)) if isinstance(answer, dict) else ()
    return next((found for one in inner if (found := _results(one)) is not None), None)


def _row(number: int, result: dict[str, Any]) -> str:
    def text(width: int, *keys: str) -> str:
        value = next((result[key] for key in keys if isinstance(result.get(key), str)), "")
        return one_line(html.unescape(re.sub(r"</?(strong|b|em)>", "", value)), width)

    about = text(500, "content", "description", "snippet")
    address = result.get("url") or result.get("link")
    return f"{number}. [{text(200, 'title', 'name')}]({address})\n   {about}".rstrip()
