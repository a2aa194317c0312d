"""Two servers edit, move and delete by tools and commands, while the user works on."""

import itertools
import os
import random
import re

import pytest

from tests.support.client import RpcError
from tests.support.harness import bash
from tests.support.scripted import call

ROUNDS = int(os.environ.get("REVIEW_ROUNDS", 6))


class Round:
    """One random history in a folder of its own. Every line in it is unique."""

    def __init__(self, seed, user, model, clients):
        self.chance, self.user, self.model, self.clients = random.Random(seed), user, model, clients
        self.top, self.numbers = f"r{seed}", itertools.count()
        self.names = [f"{self.top}/{name}" for name in ("a", "b", "c", "d/e", "d/f", "g/e", "g/f")]
        # What rejecting everything must give: the first files by name, and the user's new ones.
        self.first = {name: self.lines("first", 30) for name in self.names[:2] + self.names[3:5]}
        self.added = []
        self.copied = set()  # lines that Perch has written anew, so that they are in its hunks
        for name, lines in self.first.items():
            user.write(name, "".join(lines))

    def lines(self, kind, number):
        return [f"{kind}{next(self.numbers)}_ = value()\n" for _ in range(number)]

    def save(self, name, lines):
        """Write in one step, since a server that polls could find the file empty."""
        (draft := self.user.folder / "draft").write_bytes("".join(lines).encode())
        (path := self.user.project / name).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def files(self):
        paths = (self.user.project / self.top).rglob("*")
        return {
            str(path.relative_to(self.user.project)): path.read_text().splitlines(keepends=True)
            for path in paths
            if path.is_file()
        }

    def users_lines(self):
        return {line for lines in self.files().values() for line in lines if "perch" not in line}

    def pending(self, client):
        files = client.request("perch/changes/list")["files"]
        return {f["path"]: [(h["oldText"], h["newText"]) for h in f["hunks"]] for f in files}

    def perch_acts(self):
        chance, files = self.chance, self.files()
        name, other = chance.sample(self.names, 2)
        old = files.get(name, [])
        start = chance.randrange(len(old) + 1)
        end = min(len(old), start + chance.choice([1, 2, 15]))
        new = "".join(self.lines("perch", chance.choice([0, 1, 3, 25])))
        parents = f"mkdir -p {os.path.dirname(other)};"
        folders = [f"{self.top}/{one}" for one in chance.sample("dg", 2)]
        choices = [
            (call("writeLocalFile", path=name, content=new), False),
            (bash(f"{parents} printf '{new}' >> {other}"), False),
            (bash(f"test -e {folders[1]} || mv {folders[0]} {folders[1]}"), False),
        ][name in files :]
        if name in files:
            replaced = "".join(old[start:end])
            choices += [
                (call("editLocalFile", path=name, old_text=replaced, new_text=new), False),
                (call("moveLocalFile", source=name, destination=other), False),
                (call("deleteLocalFile", path=name), False),
                (bash(f"sed -i '{start + 1},{end}d' {name}; printf '{new}' >> {name}"), False),
                (bash(f"rm {name}"), False),
                (bash(f"{parents} mv {name} {other}"), other in files),
                (bash(f"{parents} mv {name} {other}; printf '{new}' >> {other}"), True),
                (bash(f"{parents} cat {name} >> {other}; rm {name}"), True),
            ]
        step, copies = chance.choice(choices)
        self.copied.update(old if copies else ())
        print(step.name, step.text[:160])
        self.model.play(step)
        chance.choice(self.clients).turn()

    def user_edits(self):
        places = [
            (name, n, line)
            for name, lines in sorted(self.files().items())
            for n, line in enumerate(lines)
        ]
        places = [one for one in places if "perch" not in one[2] and one[2] not in self.copied]
        if not places:
            return
        name, at, line = self.chance.choice(places)
        lines, edited = self.files()[name], line.replace("\n", " + user()\n")
        lines[at] = edited
        print("The user edits", name, at)
        self.save(name, lines)
        for text in (*self.first.values(), *self.added):
            text[:] = [edited if one == line else one for one in text]

    def user_takes_a_name(self):
        if free := sorted(set(self.names) - self.files().keys()):
            self.added.append(self.lines("user", 5))
            name = self.chance.choice(free)
            print("The user makes", name)
            self.save(name, self.added[-1])

    def user_rejects_and_undoes(self):
        client = self.chance.choice(self.clients)
        files, pending = self.files(), self.pending(client)
        rejects = len(client.sent("perch/changes/rejected"))
        which = self.chance.choice([{}, *({"uri": client.uri(name)} for name in pending)])
        print("The user rejects, and will undo:", which)
        self.reject(client, **which)
        if client.sent("perch/changes/rejected")[rejects:]:
            self.chance.choice(self.clients).request("perch/changes/undo")
        assert (self.files(), self.pending(client)) == (files, pending)

    def reject(self, client, **which):
        before, error = self.users_lines(), None
        try:
            client.request("perch/changes/reject", **which)
        except RpcError as refusal:
            error = str(refusal)
        print("Rejected.", error)
        assert which or self.users_lines() >= before
        return error

    def free_the_names(self, error):
        """Rename the user's files that are in the way, as an editor would."""
        for line in (line for line in error.splitlines() if re.search("its name|the way", line)):
            for name in line.removeprefix("- ").partition(":")[0].split(", "):
                new = f"{self.top}/mine{next(self.numbers)}"
                if name not in self.files():
                    continue  # it was named twice
                if set(self.files()[name]) & set(self.first.get(name, ())):
                    self.added.append(self.first.pop(name))  # two of theirs have had this name
                (self.user.project / name).rename(self.user.project / new)
                for client in self.clients[:1]:
                    renamed = {"oldUri": client.uri(name), "newUri": client.uri(new)}
                    client.notify("workspace/didRenameFiles", files=[renamed])
                    self.pending(client)

    def play(self):
        actions = [self.perch_acts] * 5 + [self.user_edits] * 2 + [self.user_rejects_and_undoes]
        if self.chance.random() < 0.6:
            actions.append(self.user_takes_a_name)
        for _ in range(14):
            self.chance.choice(actions)()
        for _ in range(2 * len(self.added) + 1):
            if not (error := self.reject(self.chance.choice(self.clients))):
                break
            self.free_the_names(error)
        assert [self.pending(client) for client in self.clients] == [{}, {}]
        files = self.files()
        assert {name: files.pop(name, None) for name in self.first} == self.first
        assert sorted(files.values()) == sorted(self.added)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(6))
def test_rejecting_everything_gives_exactly_the_users_text(connect, user, model, batch):
    def close_after_saving(client):  # so that each edit is on the disk, for the other server to see
        def save(params):
            answer = client.save(params)
            for uri in params["uris"]:
                del client.buffers[uri]
                client.notify("textDocument/didClose", textDocument={"uri": uri})
            return answer

        client.handlers["perch/editor/save"] = save

    clients = [connect().initialize(features=["perch/changes/rejected"]) for _ in range(2)]
    for client in clients:
        close_after_saving(client)
    for seed in range(batch * ROUNDS, (batch + 1) * ROUNDS):
        print("Round", seed)
        for client in clients:
            client.new(permissions="take-the-wheel")
        Round(seed, user, model, clients).play()
