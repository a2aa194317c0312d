"""Calls that are almost right either work, or fail with the cause."""

import pytest

from perch_lsp.errors import PerchError
from perch_lsp.tools.files.slips import refuse_slips
from perch_lsp.workspace.text import numbered, split_lines
from tests.support import shop
from tests.support.harness import bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
NEW_CART = shop.AFTER["cart.ts"]
REWRITE = call("writeLocalFile", path="cart.ts", content=NEW_CART)


@pytest.fixture(autouse=True)
def project(user, model):
    user.configure(f'permissions = "take-the-wheel"\n{model.config()}')
    shop.write_shop(user)


@pytest.mark.parametrize(
    ("steps", "is_written"),
    [
        ([bash("cat cart.ts"), REWRITE], True),
        ([bash("echo both; cat -n tax.ts cart.ts"), REWRITE], True),
        ([[call("readLocalFile", path="cart.ts"), REWRITE]], True),
        ([bash("head -20 cart.ts"), REWRITE], False),
        ([bash("wc cart.ts"), REWRITE], False),
    ],
)
async def test_text_that_was_shown_counts_as_read(perch, user, steps, is_written):
    await perch.turn(*steps)
    assert (user.read("cart.ts").decode() == NEW_CART) == is_written


async def test_a_build_does_not_run_after_an_edit_that_failed(perch, user):
    await perch.turn([REWRITE, shop.ADD, bash("touch built"), call("statPath", path="built")])
    assert perch.told[2:] == ["Not run, since an edit before it failed.", "built: does not exist."]
    assert user.read("tax.ts").decode() == shop.AFTER["tax.ts"]


async def test_a_no_break_space_is_matched_and_kept(perch, user):
    user.write("My\u00a0Notes/at 9\u202fAM.txt", "Price:\u00a010\u00a0€ each\n")
    name = "My Notes/at 9 AM.txt"
    await perch.tool("editLocalFile", path=name, old_text="10 € each", new_text="12 € each")
    assert await perch.tool("readLocalFile", path=name) == "1\tPrice:\u00a012\u00a0€ each"


async def test_another_character_that_looks_the_same_is_named(perch, user):
    user.write("a.txt", "the user\u2019s to\u200btal\n")
    told = await perch.tool("editLocalFile", path="a.txt", old_text="user's total", new_text="x")
    assert "U+2019 RIGHT SINGLE QUOTATION MARK, U+200B ZERO WIDTH SPACE" in told


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (numbered(split_lines(NEW_CART), 1), "starts with its number"),
        (f"{shop.NEW_TOTAL}\n// ... the rest stays the same\n", "seems to stand for"),
        (f"// ... existing code ...\n{shop.NEW_TOTAL}", "seems to stand for"),
        ("import a from 'a';\n/* Rest of the file unchanged */\n", "seems to stand for"),
    ],
)
async def test_a_rewrite_that_would_damage_the_file_is_refused(perch, user, content, cause):
    await perch.tool("readLocalFile", path="cart.ts")
    assert cause in await perch.tool("writeLocalFile", path="cart.ts", content=content)
    assert shop.texts(user) == shop.BEFORE


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("", "1\tAda\n2\tBo\n", "people.tsv"),
        ("id\tname\n1\tAda\n", "1\tAda\n2\tBo\n", "people.tsv"),
        ("a\n", "1\n2\n3\n", "a.txt"),
        ("a = 1\n", "a = 1\n# The other fields stay the same.\n", "a.py"),
        ("a = 1\nb = 2\n", "# Leave the other rows unchanged.\na = 3\nb = 4\n", "a.py"),
    ],
)
def test_text_that_only_looks_like_a_slip_is_written(old, new, name):
    refuse_slips(old, new, name)
    with pytest.raises(PerchError):
        refuse_slips("a\nb\nc\n", "1\ta\n2\tb\n", name)


async def test_one_replacement_reads_as_one(perch):
    old = shop.CART
    new = old.replace("import", "import type", 1) + "// The end.\n"
    told = await perch.tool("editLocalFile", path="cart.ts", old_text=old, new_text=new)
    assert told == "Edited cart.ts at line 1."
    assert len((await perch.session.review.listing())[0].hunks) == 2


async def test_a_made_up_absolute_path_leads_to_the_real_one(perch, user):
    user.write("src/app/main.py", "")
    told = await perch.tool("readLocalFile", path="/home/someone/repo/src/app/main.py")
    assert told.endswith("Did you mean src/app/main.py?")
    assert "/add-dir" in await perch.tool("readLocalFile", path="/home/someone/other.py")
