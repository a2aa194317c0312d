"""apply_patch: its format, and its way through the review."""

import pytest

from perch_lsp.errors import PerchError
from perch_lsp.workspace import patches
from tests.support import shop
from tests.support.harness import ALLOW, bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
TWINS = "def a():\n    return 1\n\n\ndef b():\n    return 1\n"


def wrapped(*rows):
    return "\n".join(["*** Begin Patch", *rows, "*** End Patch"])


def signed(sign, text):
    return [sign + line for line in text.splitlines()]


SHOP = wrapped(
    "*** Update File: cart.ts",
    "@@",
    *signed("-", shop.OLD_TOTAL),
    *signed("+", shop.NEW_TOTAL),
    "*** Add File: lib/rates.ts",
    *signed("+", shop.ADDED),
    "*** Delete File: report.ts",
    "*** Update File: tax.ts",
    "*** Move to: lib/tax.ts",
    "@@",
    "+// The end.",
)
AFTER = {
    "cart.ts": shop.AFTER["cart.ts"],
    "lib/rates.ts": shop.ADDED,
    "lib/tax.ts": f"{shop.TAX}// The end.\n",
}


@pytest.mark.parametrize(
    ("text", "rows", "expected"),
    [
        (TWINS, "@@ def b():|-    return 1|+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@ def b|-    return 1|+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@ def b():| def b():|-    return 1|+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@|-    return 1|+    return 2|*** End of File", TWINS[:-2] + "2\n"),
        (TWINS, "@@ -1,2 +1,2 @@|-    return 1|+    return 2", TWINS.replace("1", "2", 1)),
        (TWINS, "     return 1||| def b():|+    pass||", TWINS.replace("b():", "b():\n    pass")),
        ("a\nb\n", "@@ a|+x", "a\nx\nb\n"),
        ("a\r\nb\r\nc", " a|-b|+x|+y", "a\r\nx\r\ny\r\nc"),
        ("\tif a:  \n\t\tb\n", " if a:|+\t\tc", "\tif a:  \n\t\tc\n\t\tb\n"),
        ("# it’s — so\nb\n", " # it's - so|-b", "# it’s — so\n"),
        ("", "+a", "a\n"),
    ],
)
def test_hunks(text, rows, expected):
    (file,) = patches.parse(wrapped("*** Update File: f", *rows.split("|")))
    assert patches.apply(text, file.hunks, "f") == expected


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ("--- a/f\n+++ b/f", "starts with the line"),
        ("*** Begin Patch\n*** Add File: f\n+cut off", "ends with"),
        (wrapped(), "names no file"),
        (wrapped("+a"), "Line 2 of the patch should be"),
        (wrapped("*** Add File: f", "a"), r"Line 3 of the patch must start with \+"),
        (wrapped("*** Move to: f"), "must follow"),
    ],
)
def test_a_broken_patch_is_explained(patch, message):
    with pytest.raises(PerchError, match=message):
        patches.parse(patch)


@pytest.mark.parametrize(
    "step",
    [
        call("apply_patch", patch=SHOP),
        call("apply_patch", input=SHOP),
        bash(f"apply_patch <<'EOF'\n{SHOP}\nEOF\n"),
        call("shell", command=["apply_patch", SHOP]),
        call("shell", command=["bash", "-lc", f"cd . && apply_patch <<EOF\n{SHOP}\nEOF"]),
    ],
)
async def test_a_patch_is_one_prompt(perch, user, model, step):
    shop.write_shop(user)
    await perch.turn(step, answers=[ALLOW])
    (prompt,) = perch.prompts
    assert [file["change"] for file in prompt["files"]] == [
        "edit",
        "create",
        "delete",
        "edit",
        "move",
    ]
    assert {name: user.read(name).decode() for name in AFTER} == AFTER
    assert not {"report.ts", "tax.ts"} & set(user.tree())
    assert "apply_patch" not in model.requests[0].tools


async def test_unasked_it_waits_in_the_review(perch, user):
    shop.write_shop(user)
    before = user.tree()
    await perch.tool("apply_patch", patch=SHOP)
    assert len(await perch.session.review.listing()) == 4
    await perch.session.review.reject()
    assert {name: kind for name, kind in user.tree().items() if name != "lib"} == before


async def test_a_here_document_starts_from_its_folder(perch, user):
    user.write("web/a", "1\n")
    patch = wrapped("*** Update File: a", "-1", "+2")
    await perch.tool("bash", command=f"cd web && apply_patch <<'EOF'\n{patch}\nEOF")
    assert user.read("web/a") == b"2\n"
    told = await perch.tool("bash", command=f"apply_patch <<'EOF'\n{patch}\nEOF\nls")
    assert "a command of its own" in told


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ["*** Update File: types.ts", "-export interface Nothing {", "+x"],
            "Hunk 1 doesn't match",
        ),
        (["*** Add File: types.ts", "+x"], "have not read all of it"),
        (["*** Add File: ../outside", "+x"], "outside the workspace"),
        (["*** Update File: .env", "-KEY=other", "+x"], "must match exactly one place"),
    ],
)
async def test_if_one_part_fails_nothing_changes(perch, user, rows, message):
    shop.write_shop(user), user.write(".env", "KEY=made-up\n")
    before = user.tree()
    told = await perch.tool(
        "apply_patch", patch=SHOP.replace("*** End", "\n".join([*rows, "*** End"]))
    )
    assert (message in told, "made-up" in told, user.tree()) == (True, False, before)


async def test_a_patch_of_a_rule_file_is_critical(perch, user):
    await perch.new(permissions="auto-review")
    patch = wrapped("*** Add File: a", "+x", "*** Add File: AGENTS.md", "+x")
    await perch.turn(call("apply_patch", patch=patch))
    assert ([prompt["risk"] for prompt in perch.prompts], user.tree()) == (["critical"], {})
