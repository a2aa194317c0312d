"""A request as tests see it, whatever its format, and the rules that every provider has."""

import json
import re

from attrs import frozen


class Refused(Exception):
    """The request is one that a provider would answer with 400."""


def require(condition, complaint):
    if not condition:
        raise Refused(complaint)


@frozen
class Entry:
    kind: str  # user, text, thinking, call, result or image
    text: str = ""  # a call's arguments; an image's base64
    id: str = ""
    name: str = ""
    signature: str = ""


@frozen
class Seen:
    api: str
    model: str
    raw: bytes
    body: dict
    headers: dict  # names in lower case
    system: str
    tools: list
    entries: list

    def texts(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]

    @property
    def results(self):
        return self.texts("result")

    @property
    def user_texts(self):
        return self.texts("user")

    @property
    def images(self):
        return self.texts("image")

    @property
    def text(self):
        return "\n".join(
            f"{entry.name} {entry.text}" if entry.kind == "call" else entry.text
            for entry in self.entries
            if entry.kind != "image"
        )


def check_history(seen):
    require(seen.entries, "the history is empty")
    require(seen.entries[-1].kind in ("user", "result", "image"), "the model spoke last")
    try:
        json.dumps(seen.body, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        raise Refused("the body is not valid JSON: a lone surrogate, or NaN") from None
    used, waiting, answering = set(), set(), False
    for entry in seen.entries:
        if entry.kind == "result":
            require(entry.id in waiting, f"result {entry.id} has no call")
            waiting.remove(entry.id)
            answering = bool(waiting)
        elif entry.kind == "user" or (answering and entry.kind != "image"):
            require(not waiting, f"calls {sorted(waiting)} have no result")
        elif entry.kind == "call":
            require(entry.id and entry.id not in used, f"call id {entry.id!r} is empty or reused")
            require(re.fullmatch(r"[\w-]{1,64}", entry.name, re.ASCII), "invalid tool name")
            require(_is_object(entry.text), f"the arguments of {entry.id} are not a JSON object")
            used.add(entry.id)
            waiting.add(entry.id)
    require(not waiting, f"calls {sorted(waiting)} have no result")


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _marks(seen):
    """A hash of each beginning of the history."""
    # Claude's signatures also cover the system prompt and the tools.
    marks = [hash((seen.system, *seen.tools)) if seen.api == "anthropic" else 0]
    for entry in seen.entries:
        if entry.kind != "thinking":
            marks.append(hash((marks[-1], entry.kind, entry.text, entry.id)))
    return marks


class Signatures:
    """What the server has signed, so that it knows one that is dropped, altered or foreign.

    A signature must come back for as long as the history is only added to. It holds only after
    the history that it was made for, so once that has changed, it must not.
    """

    def __init__(self):
        self._issued = {}  # signature -> (model, the thinking that it covers)
        self._needed = {}  # (model, call id) -> the signatures that must come back with it
        self._after = {}  # signature -> the length and hash of the history before it
        self._last_in = {}  # signature -> the same of the last history that had it

    def issue(self, seen, parts):
        signed = [part for part in parts if part.signature]
        marks = _marks(seen) if signed else []
        for part in signed:
            text = part.text if part.kind == "thinking" else None
            self._issued[part.signature] = (seen.model, text)
            self._after[part.signature] = (len(marks) - 1, marks[-1])
        for part in parts:
            if part.kind == "call":
                self._needed[seen.model, part.id] = {each.signature for each in signed}

    def waive(self):
        """Stop demanding the signatures so far, since a refusal may have been about them."""
        self._needed.clear()

    def adopt(self, model, stream):
        """Take the signatures in a stream that the script gave verbatim as our own."""
        pattern = r'"(?:signature|encrypted_content|thoughtSignature)": ?"([^"]+)"'
        for signature in re.findall(pattern, stream.decode(errors="replace")):
            self._issued[signature] = (model, None)

    def check(self, seen):
        sent, marks = set(), _marks(seen) if self._after else [0]

        def extends(history):
            length, mark = history or (0, marks[0])
            return marks[length : length + 1] == [mark]

        def is_due(signature):
            return extends(self._last_in.get(signature) or self._after.get(signature))

        for entry in seen.entries:
            if entry.signature:
                model, text = self._issued.get(entry.signature, (None, None))
                require(model == seen.model, "invalid signature")
                require(text in (None, entry.text), "signed thinking was altered")
                holds = extends(self._after.get(entry.signature))
                require(holds, "the history before a signature has changed")
                sent.add(entry.signature)
            if entry.kind == "result":
                needed = set(filter(is_due, self._needed.get((seen.model, entry.id), ())))
                require(needed <= sent, f"the signature that came with {entry.id} was dropped")
        self._last_in |= dict.fromkeys(sent, (len(marks) - 1, marks[-1]))
