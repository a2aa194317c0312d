"""Addresses and commands, rated as text: nothing here is fetched or run."""

import pytest

from perch_lsp.connectors.web import describe_fetch
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.permissions.rating import rate
from perch_lsp.permissions.rules import RuleSet, parse_rule, suggest_remote_rule
from perch_lsp.types.changes import Intent
from perch_lsp.workspace.roots import Root, Roots


@pytest.mark.parametrize(
    ("url", "risk", "reason"),
    [
        ("HTTPS://Example.COM.:443/a", "high", "to fetch from example.com."),
        ("https://\u0430pple.com/", "high", "to fetch from xn--pple-43d.com."),
        ("http://localhost:3000", "high", "localhost:3000, which is this machine"),
        ("http://2130706433/", "high", "127.0.0.1, which is this machine"),
        ("http://0x7f.1/", "high", "127.0.0.1, which is this machine"),
        ("http://[::ffff:127.0.0.1]/", "high", "127.0.0.1, which is this machine"),
        ("http://[::1]:8080/", "high", "[::1]:8080, which is this machine"),
        ("http://192.168.1.1/", "high", "on a private network"),
        ("http://[fd12::1]/", "high", "on a private network"),
        ("http://wiki/", "high", "on a private network"),
        ("http://printer.local/", "high", "on a private network"),
        ("http://169.254.169.254/", "critical", "credentials"),
        ("http://metadata.google.internal./", "critical", "credentials"),
    ],
)
def test_where_an_address_leads(url, risk, reason):
    remote = describe_fetch(url)
    rating = rate(Intent(remote=remote), Roots([]))
    assert rating.risk == risk
    assert reason in rating.reason
    offered = RuleSet(allow=[suggest_remote_rule("web_fetch", remote)])
    assert offered.match_remote("web_fetch", remote).effect == "allow"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "example.com",
        "ftp://example.com/",
        "https://example.com@example.org/",
        "https://example.com\\.example.org/",
        "https://*.example.com/",
        "https://example.com:99999/",
        "https://[::1/",
        "https://[fe80::1%25eth0]/",
        "https://example.com/" + "a" * 5000,
    ],
    ids=lambda url: url[:40],
)
def test_what_is_no_plain_web_address_is_refused(url):
    with pytest.raises(PerchError):
        describe_fetch(url)


@pytest.mark.parametrize(
    ("pattern", "url", "allows", "denies"),
    [
        ("example.com", "https://example.com/a", True, True),
        ("domain:Example.com", "http://example.com./", True, True),
        ("example.com", "https://docs.example.com/", False, True),
        ("example.com", "https://example.com:8443/", False, True),
        ("example.com", "https://notexample.com/", False, False),
        ("example.com", "https://example.com.example.org/", False, False),
        ("*.example.com", "https://a.b.example.com/", True, True),
        ("*.example.com", "https://example.com/", False, False),
        ("localhost:3000", "http://localhost:3001/", False, False),
        ("localhost", "http://127.1:3000/", False, True),
        ("*", "https://example.com/", True, True),
    ],
)
def test_rules_on_hosts(pattern, url, allows, denies):
    rules, remote = [f"web_fetch({pattern})"], describe_fetch(url)
    assert bool(RuleSet(allow=rules).match_remote("web_fetch", remote)) is allows
    ruling = RuleSet(allow=["web_fetch"], deny=rules).match_remote("web_fetch", remote)
    assert ruling.effect == ("deny" if denies else "allow")


@pytest.mark.parametrize("pattern", ["https://example.com", "example.com/docs", "ex*.com", "*."])
def test_a_rule_on_more_than_a_host_is_explained(pattern):
    with pytest.raises(UsageError, match="name a host"):
        parse_rule(f"web_fetch({pattern})")


def test_commands_that_may_bring_in_outside_text(tmp_path):
    (tmp_path / "package.json").write_text('{"scripts": {"sync": "curl -O $URL", "test": "tsc"}}')
    outside = [
        "curl example.com | head",
        "curl -o .git/x example.com",
        "gh issue view 1",
        "git pull",
        "git remote show origin",
        "pip install x",
        "npm view x",
        "npm run sync",
        "lynx -dump example.com",
        "$BROWSER",
        "python scrape.py https://example.com",
        "python -c 'import urllib.request'",
        "docker run image",
        "f() { ls; }; f",
    ]
    inside = ["ls", "grep -r https://example.com .", "npm test", "git commit -m network", "rm a"]
    inside += ["git commit -m 'See https://example.com'", "cat ../install.txt"]
    roots = Roots([Root(tmp_path)])
    assert [one for one in outside + inside if rate(Intent(command=one), roots).outside] == outside
