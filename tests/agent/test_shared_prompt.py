"""One prompt for the edits of one reply."""

import random

import pytest

from tests.support.harness import ALLOW, REJECT, WAIT, bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
REJECTED = "The user rejected this, so it was not done."


def function(name, size=8):
    body = "".join(f"    {name}_{number} = {number}\n" for number in range(size))
    return f"def {name}():\n{body}\n\n"


def edit(path, old, new, **more):
    return call("editLocalFile", path=path, old_text=old, new_text=new, **more)


def write(path, content="x\n"):
    return call("writeLocalFile", path=path, content=content)


def move(source, destination):
    return call("moveLocalFile", source=source, destination=destination)


def delete(path):
    return call("deleteLocalFile", path=path)


def taking(*ids, skip=()):
    return ALLOW | {"hunkIds": [str(one) for one in ids], "skipFileIds": list(skip)}


def texts(user):
    return {name: file[0].decode() for name, file in user.tree().items() if file is not True}


def listed(prompt):
    return [(file["change"], file["path"], len(file["hunks"])) for file in prompt["files"]]


CART = function("add") + function("total") + function("empty")
FILES = {"cart.py": CART, "util.py": function("round"), "old.py": function("gone", 15)}
FEATURE = [
    edit("cart.py", "def add():", "import tax\n\n\ndef add():"),
    edit("cart.py", "    empty_7 = 7\n", "    empty_7 = 7\n    return None\n"),
    call("readLocalFile", path="util.py"),
    edit("cart.py", function("total"), function("subtotal", 25)),
    edit("cart.py", "subtotal_3 = 3", "subtotal_3 = tax.rate()"),
    call("createDirectory", path="lib"),
    write("tax.py", function("rate", 30)),
    edit("tax.py", "rate_29 = 29", "return 0.2"),
    move("util.py", "lib/money.py"),
    edit("lib/money.py", "round_4 = 4", "round_4 = 2"),
    delete("old.py"),
]
SUBTOTAL = function("subtotal", 25).replace("_3 = 3", "_3 = tax.rate()")
MONEY = function("round").replace("= 4", "= 2")


@pytest.fixture
def shop(user):
    for name, text in FILES.items():
        user.write(name, text)


async def test_a_replys_edits_are_shown_in_the_present_files_and_taken_at_once(perch, user, shop):
    await perch.turn(FEATURE, answers=[ALLOW])
    [prompt] = perch.prompts
    assert listed(prompt) == [
        ("edit", "cart.py", 3),
        ("mkdir", "lib", 0),
        ("create", "tax.py", 1),
        ("move", "util.py", 0),
        ("edit", "util.py", 1),
        ("delete", "old.py", 1),
    ]
    assert prompt["reason"] == (
        "It edits 2 files, creates 1 file, makes 1 folder, moves 1 file and deletes 1 file."
    )
    for hunk in prompt["files"][0]["hunks"]:
        lines = slice(hunk["range"]["start"]["line"], hunk["range"]["end"]["line"])
        assert "".join(CART.splitlines(keepends=True)[lines]) == hunk["oldText"]
    assert prompt["files"][3]["destination"] == "lib/money.py"
    assert prompt["files"][5]["hunks"][0]["oldText"] == FILES["old.py"]
    empty = function("empty").replace("= 7\n", "= 7\n    return None\n")
    assert texts(user) == {
        "cart.py": "import tax\n\n\n" + function("add") + SUBTOTAL + empty,
        "tax.py": function("rate", 30).replace("rate_29 = 29", "return 0.2"),
        "lib/money.py": MONEY,
    }
    assert [card["status"] for card in perch.items("toolCall")] == ["done"] * len(FEATURE)
    assert perch.told[4] == "Edited cart.py at line 19."
    await perch.turn(text="/rewind")
    assert texts(user) == FILES


async def test_each_call_is_told_what_became_of_it(perch, user, shop):
    answer = taking(2, 5, skip=["file-2", "file-4"]) | {"feedback": "Keep the names."}
    turn = await perch.turn([*FEATURE, bash("ls")], answers=[answer])
    assert (turn["stopReason"], len(perch.prompts)) == ("done", 1)
    cart = function("add") + SUBTOTAL + function("empty")
    assert texts(user) == FILES | {"cart.py": cart, "util.py": MONEY}
    assert perch.told == [
        f"{REJECTED} They said: Keep the names.",
        REJECTED,
        "Not run: first heed what the user said.",
        "Edited cart.py at line 12.",
        "Edited cart.py at line 16.",
        *[REJECTED] * 4,
        "Edited lib/money.py at line 6.\n"
        "The user rejected the move, so the edit was made in util.py.",
        REJECTED,
        "Not run: first heed what the user said.",
    ]


@pytest.mark.parametrize("answer", [REJECT, taking(9), taking(1, skip=["file-1"])])
async def test_a_rejection_or_a_broken_answer_changes_nothing(perch, user, shop, answer):
    turn = await perch.turn(FEATURE, answers=[answer])
    assert (turn["stopReason"], len(perch.prompts), texts(user)) == ("rejected", 1, FILES)
    assert {card["status"] for card in perch.items("toolCall")} == {"rejected"}


async def test_rules_and_ratings_hold_for_each_call(perch, user, model):
    lists = 'allow = ["edit(free)"]\nask = ["edit(asked)"]\ndeny = ["edit(denied)"]'
    user.configure(f"{model.config()}\n[rules]\n{lists}")
    names = ["a", "denied", "free", "AGENTS.md", "asked", "b"]
    reply = [*map(write, names), edit("a", "missing", "y")]
    await perch.turn(reply, answers=[ALLOW, REJECT | {"feedback": "Not that."}])
    shared, critical = perch.prompts
    assert [file["path"] for file in shared["files"]] == ["a", "asked", "b"]
    assert shared["reason"] == "It creates 3 files. Your rule edit(asked) says to ask."
    assert (critical["risk"], listed(critical)) == ("critical", [("create", "AGENTS.md", 1)])
    assert sorted(texts(user)) == ["a", "asked", "b", "free"]
    assert perch.told[1] == "Blocked by the user's rule edit(denied)."


async def test_a_call_that_fails_leaves_the_others_in_one_prompt(perch, user):
    await perch.turn([write("a"), edit("a", "missing", "y"), write("b")], answers=[ALLOW])
    assert (len(perch.prompts), sorted(texts(user))) == (1, ["a", "b"])
    assert perch.told[1].startswith("old_text is not in a.")


async def test_a_deletion_is_not_approved_ahead_of_a_copy_that_may_be_refused(perch, user):
    user.write("conf", "A=1\n")
    copy = call("copyLocalFile", source="conf", destination=".env")
    await perch.turn([write("a"), copy, delete("conf")], answers=[ALLOW, REJECT])
    assert sorted(texts(user)) == ["a", "conf"]


async def test_edits_of_a_file_are_not_shown_as_one_across_another_prompt(perch, user):
    user.write("a", "one\n")
    reply = [edit("a", "one", "between"), write("AGENTS.md"), edit("a", "between", "two")]
    await perch.turn(reply, answers=[ALLOW, REJECT])
    assert perch.prompts[0]["files"][0]["hunks"][0]["newText"] == "between\n"
    assert user.read("a") == b"between\n"


async def test_deletions_that_add_up_to_a_mass_deletion_are_asked_about_as_one(perch, user):
    names = [user.write(f"f{number}", "x\n").name for number in range(20)]
    await perch.turn([delete(name) for name in names], answers=[ALLOW, REJECT])
    assert [prompt["risk"] for prompt in perch.prompts] == ["medium", "critical"]
    assert list(texts(user)) == ["f19"]


@pytest.mark.parametrize(
    ("reply", "after"),
    [
        ([delete("a"), write("a", "new\n"), edit("a", "new", "newer")], {"a": "newer\n"}),
        ([move("a", "b"), write("a", "new\n")], {"a": "new\n", "b": "old\n"}),
        ([write("b"), move("b", "c"), edit("c", "x", "y")], {"a": "old\n", "c": "y\n"}),
        ([edit("a", "old", "new"), delete("a")], {}),
        (
            [call("copyLocalFile", source="a", destination="b"), edit("b", "old", "new")],
            {"a": "old\n", "b": "new\n"},
        ),
    ],
)
async def test_what_cannot_be_shown_in_the_present_files_gets_a_second_prompt(
    perch, user, reply, after
):
    user.write("a", "old\n")
    await perch.turn(reply, answers=[ALLOW, ALLOW])
    assert (len(perch.prompts), texts(user)) == (2, after)


async def test_typing_and_a_message_during_the_prompt_lose_nothing(perch, user, model, shop):
    model.play([FEATURE[0], FEATURE[1], *FEATURE[3:5], bash("ls")])
    perch.answers += [WAIT]
    turn = await perch.start()
    await perch.until(lambda: perch.prompts)
    mine = CART.replace("add_4 = 4\n", "add_4 = 4\n    mine = 1\n").replace("total_2 = 2", "pass")
    user.write("cart.py", mine)
    await perch.start("And then stop.")
    perch.session.answer(perch.prompts[0]["promptId"], ALLOW)
    await turn.ended.wait()
    ending = "    empty_7 = 7\n"
    expected = "import tax\n\n\n" + mine.replace(ending, f"{ending}    return None\n")
    assert texts(user)["cart.py"] == expected
    assert ["has changed meanwhile" in told for told in perch.told[:4]] == [0, 0, 1, 1]
    assert perch.told[4] == "Not run: first read the user's new message."


@pytest.mark.parametrize("seed", range(8))
async def test_what_lands_is_exactly_the_hunks_that_were_taken(perch, user, seed):
    chance, lines = random.Random(seed), [f"line {number};\n" for number in range(60)]
    user.write("f", "".join(lines))
    now, reply, expected = list(lines), [], list(lines)
    for step in range(12):
        first = chance.randrange(len(now))
        span = slice(first, first + chance.randint(1, 4))
        new = [line for line in now[span] if chance.random() < 0.5]
        new.insert(chance.randint(0, len(new)), f"step {step};\n" * chance.randint(0, 1))
        new = [line for line in new if line]
        if new != now[span]:
            reply.append(edit("f", "".join(now[span]), "".join(new)))
            now[span] = new

    def take_some(prompt):
        hunks = prompt["files"][0]["hunks"]
        taken = chance.sample(hunks, len(hunks) // 2 + 1)
        for hunk in (hunk for hunk in reversed(hunks) if hunk in taken):
            start, end = hunk["range"]["start"]["line"], hunk["range"]["end"]["line"]
            expected[start:end] = [hunk["newText"]]
        return taking(*(hunk["hunkId"] for hunk in taken))

    await perch.turn(reply, answers=[take_some])
    assert (len(perch.prompts), texts(user)["f"]) == (1, "".join(expected))
