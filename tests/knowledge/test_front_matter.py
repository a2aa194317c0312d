import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.front_matter import as_flag, as_list, as_text, get, split
from perch_lsp.knowledge.globs import matcher, read_globs

seeded = settings(derandomize=True, deadline=None, max_examples=100)
SYNTAX = [*"ab é😀:#-*&!|>'\"[]{},\n\t\\", "---", ": ", " #", "\n  ", "\n- ", "true", "\\ud800"]
noise = st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join)
keys = st.sampled_from(["name", "description", "globs", "recommended-tools", "x_1"])
flat = noise | st.lists(noise, max_size=3)


@seeded
@given(st.dictionaries(keys, flat | st.dictionaries(keys, flat), min_size=1), st.data())
def test_what_yaml_writes_reads_back_however_it_is_saved(fields, data):
    head = yaml.safe_dump(
        fields,
        width=data.draw(st.sampled_from([10, 80])),
        allow_unicode=data.draw(st.booleans()),
        default_flow_style=False,
    )
    text = f"---\n{head}---\nBody.\n---\nMore."
    saved = data.draw(st.sampled_from([text, "\ufeff" + text, text.replace("\n", "\r\n")]))
    assert split(saved) == (fields, "Body.\n---\nMore.")


@seeded
@given(st.lists(st.tuples(keys, noise.map(lambda text: text.replace("---", ""))), max_size=4))
def test_no_value_breaks_the_parser_or_its_neighbours(entries):
    head = "".join(f"{key}: {value}\n" for key, value in entries)
    fields, body = split(f"---\nfirst: one\n{head}last: *.py\n---\nBody.")
    assert (fields["first"], fields["last"], body) == ("one", "*.py", "Body.")
    for value in fields.values():
        assert as_text(value).encode().decode() == as_text(value)


@pytest.mark.parametrize(
    ("head", "description"),
    [
        ("description: Use when: it rains", "Use when: it rains"),
        ("description: Mend #12 in C#  # a comment", "Mend #12 in C#"),
        ('description: "Quoted" at its start', '"Quoted" at its start'),
        ("description: 'It's quoted'", "It's quoted"),
        ("description: [beta] *new* things", "[beta] *new* things"),
        ("description: “Curly”", "Curly"),
        ("description: Over\n  two: lines", "Over two: lines"),
        ("description: Wrapped by\nan editor", "Wrapped by an editor"),
        ("description:\n  Below it", "Below it"),
        ("description: >-\n\tFolded\n\twith tabs", "Folded with tabs"),
        ("  Description:No space\n  other: x", "No space"),
        ("description: 2024-13-45", "2024-13-45"),
    ],
)
def test_loose_values(head, description):
    assert get(split(f"\n--- \n{head}\n---\nBody")[0], "description") == description


@pytest.mark.parametrize(
    "value",
    [
        " *.py, src/**/*.{ts,tsx}",
        "*.py,src/**/*.{ts, tsx}",
        ' "*.py, src/**/*.{ts,tsx}"',
        ' "*.py", "src/**/*.{ts,tsx}"',
        ' ["*.py", "src/**/*.{ts,tsx}"]  # both',
        " [*.py, src/**/*.{ts,tsx}]",
        ' [\n  "*.py",\n  "src/**/*.{ts,tsx}",\n]',
        "\n  - *.py\n  # a comment\n  - src/**/*.{ts,tsx}",
        "\n- '*.py'\n- src/**/*.{ts,tsx}",
        "\n  *.py\n  src/**/*.{ts,tsx}",
        " *.py; src\\**\\*.{ts,tsx}",
    ],
)
def test_globs_as_people_write_them(value):
    fields, _ = split(f"---\nglobs:{value}\nalways_apply: False # no\n---\n")
    assert read_globs(fields["globs"]) == ("*.py", "src/**/*.{ts,tsx}")
    assert as_flag(get(fields, "alwaysApply")) is False


@pytest.mark.parametrize(
    ("globs", "matching", "other"),
    [
        ("*.py", "deep/.hidden/a.py", "a.pyc"),
        ("src/*.py", "src/a.py", "lib/src/a.py"),
        ("src/*", "src/a.py", "src/deep/a.py"),
        ("./src/api/", "src/api/v1/a.py", "src/apis/a.py"),
        ("/setup.py", "setup.py", "a/setup.py"),
        ("src/**.ts", "src/a/b.ts", "b.ts"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
        ("**/*.ts, !**/*.d.ts", "a.ts", "a.d.ts"),
        ("my docs/*.md", "my docs/a.md", "docs/a.md"),
    ],
)
def test_what_globs_match(globs, matching, other):
    matches = matcher(read_globs(globs))
    assert (matches(matching), matches(other)) == (True, False)


@pytest.mark.parametrize("globs", ["*?" * 20 + "x", "{" * 20_000], ids=["stars", "long"])
def test_globs_that_would_take_for_ever_are_refused(globs):
    with pytest.raises(PerchError, match="its globs are over"):
        matcher(read_globs(globs))


def test_rulers_are_not_front_matter_and_its_end_may_be_missing():
    text = "---\nSome prose here.\n---\nMore."
    assert split(text) == ({}, text)
    assert split("---\nglobs: *.py\n\nBody.") == ({"globs": "*.py"}, "Body.")
    assert split("---\n---\nBody.") == ({}, "Body.")


def test_aliases_and_depth_are_only_text():
    fields, _ = split(f"---\na: [&x [1, 1], &y [*x, *x]]\nb: {'[' * 3000}{']' * 3000}\n---\n")
    assert as_list(fields["a"]) == ["&x [1, 1]", "&y [*x, *x]"]
    assert fields["b"] == "[" * 3000 + "]" * 3000
