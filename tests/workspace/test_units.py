import ast
import itertools
from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perch_lsp.workspace.diff import hunks, syntax, units


def sides(diff):
    """Return both texts of a diff whose lines start with `-`, `+` or a space."""
    lines = dedent(diff).strip("\n").split("\n")
    return ["".join(line[1:] + "\n" for line in lines if line[:1] != other) for other in "+-"]


def check(name, diff, *starts):
    """Assert that the hunks start at these old lines, counted from 1, with either line ending."""
    for newline in ("\r\n", "\n"):
        old, new = (text.replace("\n", newline) for text in sides(diff))
        found = units.between(old, new, name)
        assert hunks.apply(old, found) == new
        assert [hunk.start + 1 for hunk in found] == list(starts)
    if name.endswith(".py"):
        for taken in itertools.product([False, True], repeat=len(found)):
            ast.parse(hunks.apply(old, list(itertools.compress(found, taken))))
    return found


def test_a_rewritten_function_is_not_split_at_its_braces_or_blank_lines():
    diff = """
         export function total(cart: Cart): number {
        -  let sum = 0;
        -  for (const item of cart.items) {
        -    if (item.quantity <= 0) {
        -      continue;
        -    }
        -    sum += item.price * item.quantity;
        +  const lines = cart.items.filter((item) => item.quantity > 0);
        +  if (!lines.length) {
        +    throw new EmptyCart(cart.id);
           }

        -  if (cart.coupon) {
        -    if (cart.coupon.kind === "percent") {
        -      sum -= (sum * cart.coupon.value) / 100;
        +  const net = lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
        +  for (const discount of discounts(cart)) {
        +    if (discount.appliesTo(net)) {
        +      return discount.apply(net);
             } else {
        -      sum -= cart.coupon.value;
        +      log.skipped(discount);
             }
           }
        -  return Math.max(0, sum);
        +  return net;
         }
    """
    assert len(hunks.between(*sides(diff))) > 3
    check("cart.ts", diff, 2)


def test_independent_changes_in_one_function_stay_apart():
    diff = """
         def total(cart):
        -    rate = 0.2
        +    rate = tax_rate(cart.country)
             for item in cart.items:
        -        log(item)
        +        log(item, "(")
                 cart.add(item)
        +    cart.close()  # :-)
             return cart.sum * rate
    """
    check("cart.py", diff, 2, 4, 6)


def test_neighbouring_definitions_stay_apart():
    diff = """
         function one() {
        -  return 1;
        +  return 10;
         }

        -function two() {
        +function two(scale) {
           return 2;
         }
    """
    check("a.js", diff, 2, 5)


WRAPPED = {
    "a.py": ("values = sorted([", "values = [", "])", "]"),
    "a.ts": ("let value: Partial<{", "let value: {", "}>;", "};"),
    "b.ts": ("run(() => {", "function run() {", "});", "}"),
    "c.ts": ("try {", "if (ready) {", "} catch {}", "} else {}"),
    "a.tsx": ("<section>", "<div>", "</section>", "</div>"),
    "a.lua": ("repeat", "while true do", "until done", "end"),
    "b.lua": ("local text = [[", "local text = {", "]]", "}"),
    "a.rs": ("fn a<'a>(x: &'a str) { run(|| {", "fn a<'a>(x: &'a str) {", "}) }", "}"),
    "a.go": ("x := `", "x := []int{", "`", "}"),
    "a.c": ("/*", "{", "*/", "}"),
    "a.html": ("<ol>", "<ul>", "</ol>", "</ul>"),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_an_opening_and_its_closing_are_one_hunk_and_what_follows_is_another(name):
    opens, opened, closes, closed = WRAPPED[name]
    body = [f"   item{n}," for n in range(30)]
    rows = [f"-{opened}", f"+{opens}", *body, f"-{closed}", f"+{closes}", " keep()", "-a", "+b"]
    check(name, "\n".join(rows), 1, 34)


def test_a_try_goes_with_its_except():
    diff = """
         def load(path):
        -    if path:
        +    try:
                 text = read(path)
                 parse(text)
        -    else:
        +    except OSError:
                 warn(path)
             close(path)
        -    return 1
        +    return 2
    """
    check("a.py", diff, 2, 8)


def test_a_positional_argument_never_comes_to_follow_a_named_one():
    diff = """
         Table(
        -    rows=[
        +    [
                 first,
             ],
        -    wide=True,
        +    True,
         )
    """
    check("a.py", diff, 2)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.ts", "const a = /[({]/.test(`${b ? `(` : '{'}`); // ("),
        ("a.ts", "if (a < b && c > d) run<T>(a / b, (c) / d);"),
        ("a.tsx", "const a = <p onClick={() => go(1)}>Don't <br /></p>;"),
        ("a.lua", 'local a = [=[ do ]] ]=] .. "if" --[[ function ]] -- ('),
        ("a.sh", 'echo "${#names[@]}" $# # ('),
        ("a.md", "A list: 1) one, and (two"),
    ],
)
def test_what_only_looks_like_an_opening_joins_nothing(name, line):
    closer = line.translate(str.maketrans("({", ")}")) if name == "a.md" else "done(1)"
    check(name, f"+{line}\n one()\n+middle()\n two()\n+{closer}", 1, 2, 3)


def test_mending_a_missing_brace_does_not_swallow_the_later_changes():
    diff = """
         function one() {
           run();
        +}
         keep(1);
        -two();
        +three();
         keep(2);
        +four();
    """
    check("a.ts", diff, 3, 4, 6)


def test_an_added_function_is_whole():
    diff = """
         /**
          * One.
          */
         function one() {}

        +/**
        + * Two.
        + */
        +function two() {}
        +
         /**
          * Three.
          */
    """
    (hunk,) = check("a.ts", diff, 6)
    assert hunk.new == ("/**\n", " * Two.\n", " */\n", "function two() {}\n", "\n")


@pytest.mark.parametrize("name", ["a.py", "a.ts", "a.tsx", "a.lua", "a.html", "a.md", "a"])
@pytest.mark.parametrize("piece", ["(", '"\\', "`${", "[[", "[=", "/*", "(/[", "<a", "'", " "])
def test_a_huge_line_that_never_closes_is_read_in_time(name, piece):
    old = f"a\nb\n{piece * 100_000}\nc\nd\n"
    new = old.replace("a\n", "A\n").replace("d\n", "D\n")
    assert hunks.apply(old, units.between(old, new, name)) == new


def test_an_escaped_quote_starts_no_string():
    assert "(a)" in syntax.mask(r'echo \" (a) "(b)"', syntax.of("run.sh"))


def test_changes_far_into_a_huge_file_stay_apart():
    old = [f"value_{n} = compute({n})\n" for n in range(100_000)]
    new = [line.upper() if n % 10_000 == 5 else line for n, line in enumerate(old)]
    assert [hunk.start for hunk in units.between_lines(old, new, "a.py")] == [
        *range(5, 100_000, 10_000)
    ]


PIECES = ["a\n", "b(\n", ")\n", "}\n", "\n", "  c\n", "def d():\n", '"""\n', "end\n", "\r", "e"]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(derandomize=True, deadline=None)
@given(texts, texts, st.sampled_from(["a.py", "a.tsx", "a.lua", "a"]))
def test_the_hunks_are_in_order_and_give_the_new_text(old, new, name):
    found = units.between(old, new, name)
    assert hunks.apply(old, found) == new
    assert all(hunk.old != hunk.new for hunk in found)
    assert all(one.end < other.start for one, other in itertools.pairwise(found))
