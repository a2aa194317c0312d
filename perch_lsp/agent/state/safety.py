"""What the reviewer and the learner must know of a chat, besides its messages."""

from attrs import define

from perch_lsp.workspace.text import one_line, printable


@define
class SafetyRecord:
    # The project's rules before the first turn, so that the agent can't rewrite the reviewer's.
    rules_at_start: str | None
    # The user's answers to prompts, each with its turn. The reviewer mustn't overrule a refusal.
    answers: list[tuple[str, str]]
    read_outside: bool  # the model has had text from the web or an MCP server

    def set_rules_at_start(self, rules: str) -> None:
        self.rules_at_start = rules

    def add_answer(self, turn_id: str, question: str, answer: str) -> None:
        self.answers.append((turn_id, printable(f"[{one_line(question, 300)}] {answer}".strip())))

    def mark_outside_text(self) -> None:
        self.read_outside = True
