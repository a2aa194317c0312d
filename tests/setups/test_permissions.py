"""Claude Code's permission rules. Commands are only rated here, and never run."""

import json

import pytest

from perch_lsp.app.config import SettingsError, SettingsLayers
from perch_lsp.home import Home
from perch_lsp.permissions.rating import rate
from perch_lsp.permissions.rules import RuleSet
from perch_lsp.types.changes import Intent
from perch_lsp.workspace.roots import Root, Roots
from tests.support.harness import ALLOW, bash
from tests.support.scripted import call
from tests.support.setups import own_file, own_settings, team_settings
from tests.support.team import write


@pytest.fixture
def load(user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.home))

    def load(*, trusted=True):
        layers = SettingsLayers(Home(user.perch_home, user.perch_home), {})
        return layers.read([user.project], trusted=trusted)

    return load


def effect(user, loaded, intent):
    rules, roots = loaded.settings.rules, Roots([Root(user.project)])
    rating = rate(intent, roots)
    facts = rating.verdict, rating.reads, rating.writes, roots, intent
    ruling = RuleSet(rules.allow, rules.ask, rules.deny).match("tool", *facts)
    return ruling and ruling.effect


@pytest.mark.parametrize(
    ("pattern", "allowed", "others"),
    [
        ("npm run test:*", ["npm run test", "npm  run test -- -u"], ["npm run test:e2e"]),
        ("npm run test*", ["npm run test:e2e"], ["npm run build"]),
        ("npm run build", ["npm run build", "npm run build | tail"], ["npm run build -w"]),
        ("git * main", ["git checkout main", "git push origin main"], ["git checkout dev"]),
        ("make *", ["cd src && make all"], ["make; curl a.example", "make $(./x)", "makeself"]),
        ("uv run pytest:*", ["uv run pytest -q"], ["uv run ruff", "uv sync"]),
        ("npm test *", ["npm test 2>&1"], ["LD_PRELOAD=x.so npm test", "npm test > ~/.zshrc"]),
        ("NODE_OPTIONS=-x npm test:*", ["NODE_OPTIONS=-x npm test a"], ["NODE_OPTIONS=y npm test"]),
        ("DRY_RUN=1 make deploy", ["DRY_RUN=1 make deploy"], ["make deploy"]),
        ("run_in_background:true", [], ["make"]),
        ("find:*", [], ["find . -name a -delete", "find . -exec ./x {} +"]),
        ('git commit -m "a b"', ["git commit -m 'a b'"], ["git commit -m a"]),
        ("make a && make b", ["make a && make b"], ["make b", "make a && make b && make c"]),
    ],
)
def test_what_a_bash_rule_allows(user, load, pattern, allowed, others):
    team_settings(user, permissions={"allow": [f"Bash({pattern})"]})
    loaded = load()
    effects = {one: effect(user, loaded, Intent(command=one)) for one in allowed + others}
    assert effects == dict.fromkeys(allowed, "allow") | dict.fromkeys(others)


@pytest.mark.parametrize(
    ("pattern", "denied", "others"),
    [
        ("git push:*", ["git push", "ls && git -C a push -f", "echo $(git push)"], ["git pull"]),
        ("git push", ["git push"], ["git push origin"]),
        ("curl *", ["/usr/bin/curl a", "A=1 timeout 5 curl a", "sh -c 'curl a'"], ["echo curl"]),
        ("* --force*", ["git push --force-with-lease"], ["git push"]),
        ("curl * | sh", ["curl a.example | sh"], ["curl a.example"]),
        ("sudo:*", ["sudo ls"], ["ls"]),
    ],
)
def test_what_a_bash_rule_denies(user, load, pattern, denied, others):
    team_settings(user, permissions={"deny": [f"Bash({pattern})"]})
    loaded = load(trusted=False)
    effects = {one: effect(user, loaded, Intent(command=one)) for one in denied + others}
    assert effects == dict.fromkeys(denied, "deny") | dict.fromkeys(others)
    assert effect(user, loaded, Intent(command="$(cat name) x")) == "ask"


@pytest.mark.parametrize(
    ("rule", "denied", "others"),
    [
        ("Read(./.env)", [".env"], ["a.env"]),
        ("Read(.env.*)", [".env.local", "web/.env.local"], [".env"]),
        ("Read(./secrets/**)", ["secrets/a/b"], ["secrets.txt"]),
        ("Read(/docs/*.md)", ["docs/a.md"], ["lib/docs/a.md", "docs/a/b.md"]),
        ("Read(~/notes/**)", ["../home/notes/a"], ["notes/a"]),
        ("Read(../home/notes/**)", ["../home/notes/a"], ["notes/a"]),
        ("Read(//**/*.key)", ["a/b.key"], ["b.keys"]),
    ],
)
def test_what_a_path_rule_denies(user, load, rule, denied, others):
    team_settings(user, permissions={"deny": [rule]})
    rules, roots = RuleSet(deny=load().settings.rules.deny), Roots([Root(user.project)])
    hidden = [n for n in denied + others if rules.hides((user.project / n).resolve(), roots)]
    assert hidden == denied


def test_the_three_files_add_up_and_only_a_trusted_folder_allows(user, load):
    own_settings(user, permissions={"allow": ["WebSearch"], "deny": ["Read(/private/**)"]})
    team_settings(user, permissions={"allow": ["Edit"], "ask": ["WebFetch(domain:a.example)"]})
    team_settings(user, "settings.local.json", permissions={"deny": ["mcp__my.db", "Task(Plan)"]})
    rules = load(trusted=False).settings.rules
    assert rules.deny == [
        f"read({user.home}/.claude/private/**)",
        "mcp__my_db",
        "spawn_subagent(Plan)",
    ]
    assert (rules.ask, rules.allow) == (["web_fetch(a.example)"], ["web_search"])
    assert load().settings.rules.allow == ["web_search", "edit"]


DENY = json.dumps({"permissions": {"deny": ["Read(./geheim-ä.txt)"]}}, ensure_ascii=False, indent=1)


@pytest.mark.parametrize(
    "data",
    [
        DENY.encode("utf-8-sig"),
        DENY.encode("utf-16"),
        DENY.encode("cp1252"),
        DENY.replace("\n", "\r\n").encode(),
        DENY.replace(" ", "\u00a0").encode(),
        DENY.replace('"\n', '", // ours\n').encode(),
        DENY.replace("]", '], "deny": []').encode(),
    ],
)
def test_a_file_loads_however_it_was_saved(user, load, data):
    user.write(".claude/settings.json", data)
    assert load().settings.rules.deny == ["read(./geheim-ä.txt)"]


@pytest.mark.parametrize(
    "text",
    [
        DENY[:-5],
        DENY.replace('"Read', "“Read"),
        '{"permissions": {"deny": "Read(.env)"}}',
        '{"permissions": {"deny": ["Read(.env"]}}',
        '{"permissions": {"ask": [7]}}',
        '{"permissions": {"deny": ["Read(./a), Read(./b)"]}}',
        '{"permissions": ["Read(.env)"]}',
        "[]",
    ],
)
def test_a_broken_deny_list_is_an_error_that_names_its_file(user, load, text):
    user.write(".claude/settings.json", text)
    with pytest.raises(SettingsError, match=r"project/\.claude/settings\.json"):
        load()
    user.configure("other_tools = false")
    assert load().settings.rules.deny == []


def test_a_deny_rule_that_has_no_translation_is_a_warning(user, load):
    team_settings(user, permissions={"deny": ["Agent(model:opus)", "Artifact"]}, deny=["Read(a)"])
    first, second = load().warnings
    assert first.startswith("Not in force, from .claude/settings.json: deny Agent(model:opus)")
    assert 'rules belong in "permissions"' in second


def test_an_untrusted_folder_can_not_turn_the_users_files_off(user, load):
    own_settings(user, permissions={"deny": ["WebSearch"]})
    user.write(".perch/config.toml", 'other_tools = false\nplugins = ["here"]')
    settings = load(trusted=False).settings
    assert (settings.rules.deny, settings.plugins) == (["web_search"], [])


@pytest.mark.anyio
async def test_a_teams_rules_hold_in_a_chat(perch, user, model):
    deny = ["Read(./secrets/**)", "Edit(/lock.json)", "Agent(Explore)", "Skill(deploy *)"]
    team_settings(user, permissions={"deny": deny, "ask": ["Bash(touch:*)"]})
    user.write("secrets/plan.txt", "swordfish\n")
    user.write(".claude/skills/deploy/SKILL.md", "Ship it.")
    await perch.new(permissions="take-the-wheel")
    refused = [
        call("readLocalFile", path="secrets/plan.txt"),
        bash("cat secrets/plan.txt"),
        write("lock.json"),
        call("Task", prompt="Look.", subagent_type="explorer"),
        call("load_skill", name="deploy"),
    ]
    await perch.turn(*refused, call("grep", pattern="sword"), bash("touch a"), answers=[ALLOW])
    assert all("deny rule" in text or "Blocked by" in text for text in perch.told[:5])
    assert "swordfish" not in model.requests[-1].text
    assert [prompt["command"] for prompt in perch.prompts] == ["touch a"]


def test_one_view_says_what_was_taken_and_the_rest_is_mentioned_once(user, model):
    team_settings(user, permissions={"deny": ["Read(.env)"], "allow": ["Edit"]}, statusLine={})
    user.write(".claude/agents/scout.md", "---\nname: scout\ntools: Read, Wand\n---\nLook.")
    user.write(".claude/commands/ship.md", "---\nallowed-tools: Bash\n---\nShip.")
    own_file(user, ".claude/commands/ship.md", "Mine.")
    expected = [
        ".claude/settings.json: deny Read(.env), as read(.env)",
        "  - not used: 1 allow rule: this folder is not trusted yet.",
        "  - not used: statusLine: ",
        ".claude/commands/ship.md: the command /ship",
        "  - not used: allowed-tools: it covers only the file's own",
        "  - not used: the tool Wand: Perch has none like it",
        "~/.claude/commands/ship.md:",
        "  - not used: all of it: .claude/commands/ship.md has that name too",
    ]
    for view in user.perch("doctor", "--offline"), user.perch("run", "/setup"):
        assert [row for row in expected if row not in view.stdout + view.stderr] == []
    assert "allowed-tools, statusLine, the tool Wand. /setup" in user.perch("run", "Hi").stderr
    assert "/setup" not in user.perch("run", "Hi").stderr


@pytest.mark.anyio
async def test_neither_a_link_nor_another_tool_gets_round_a_deny_rule(perch, user, model):
    deny = ["Read(./private/**)", "Edit(./NOTES.md)", "Write", "Bash(rm:*)"]
    team_settings(user, permissions={"deny": deny})
    user.write("real/a", "swordfish\n")
    user.write("docs/notes.md", "old\n")
    (user.project / "private").symlink_to("real")
    (user.project / "NOTES.md").symlink_to("docs/notes.md")
    user.write("spare", "x")
    before = user.tree()
    await perch.new(permissions="take-the-wheel")
    await perch.turn(
        call("readLocalFile", path="private/a"),
        call("grep", pattern="sword"),
        call("editLocalFile", path="NOTES.md", old_text="old", new_text="new"),
        call("apply_patch", patch="*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"),
        call("deleteLocalFile", path="spare"),
    )
    assert ("swordfish" in model.requests[-1].text, user.tree()) == (False, before)
