"""Calls as other harnesses' models write them."""

import json

import pytest

from perch_lsp.tools import TOOLS, UNLISTED
from perch_lsp.tools.aliases import translate
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.web import WebSearch
from perch_lsp.types.messages import ToolCall
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
KNOWN = TOOLS | {tool.name: tool for tool in [*UNLISTED, WebSearch]}
# Each line is a call, and then the call of Perch's that it means.
CASES = """
Read {"file_path": "a", "offset": 5, "limit": 9} readLocalFile {"path": "a", "offset": 5, "limit": 9}
read {"filePath": "a"} readLocalFile {"path": "a"}
read_file {"absolute_path": "a"} readLocalFile {"path": "a"}
read_file {"target_file": "a", "start_line_one_indexed": 5, "end_line_one_indexed_inclusive": 9, "should_read_entire_file": false, "explanation": "x"} readLocalFile {"path": "a", "offset": 5, "limit": 5}
read_file {"filePath": "a", "startLine": 2, "endLine": 3} readLocalFile {"path": "a", "offset": 2, "limit": 2}
readLocalFile {"file_path": "a"} readLocalFile {"path": "a"}
view_image {"path": "a.png"} readLocalFile {"path": "a.png"}
Write {"file_path": "a", "content": "x"} writeLocalFile {"path": "a", "content": "x"}
write_to_file {"path": "a", "content": "x", "line_count": 1} writeLocalFile {"path": "a", "content": "x"}
create_file {"filePath": "a", "content": "x"} writeLocalFile {"path": "a", "content": "x"}
Edit {"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": true} editLocalFile {"path": "a", "old_text": "x", "new_text": "y", "replace_all": true}
edit {"filePath": "a", "oldString": "x", "newString": "y", "replaceAll": true} editLocalFile {"path": "a", "old_text": "x", "new_text": "y", "replace_all": true}
edit {"path": "a", "oldText": "x", "newText": "y"} editLocalFile {"path": "a", "old_text": "x", "new_text": "y"}
replace {"file_path": "a", "old_string": "x", "new_string": "y", "instruction": "z", "expected_replacements": 1} editLocalFile {"path": "a", "old_text": "x", "new_text": "y"}
MultiEdit {"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]} multi_edit {"path": "a", "edits": [{"old_text": "x", "new_text": "y"}]}
edit {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]} multi_edit {"path": "a", "edits": [{"old_text": "x", "new_text": "y"}]}
str_replace_based_edit_tool {"command": "view", "path": "a", "view_range": [3, 4]} readLocalFile {"path": "a", "offset": 3, "limit": 2}
str_replace_based_edit_tool {"command": "view", "path": "a", "view_range": [3, -1]} readLocalFile {"path": "a", "offset": 3}
str_replace_editor {"command": "create", "path": "a", "file_text": "x"} writeLocalFile {"path": "a", "content": "x"}
str_replace_editor {"command": "str_replace", "path": "a", "old_str": "x"} editLocalFile {"path": "a", "old_text": "x", "new_text": ""}
delete_file {"target_file": "a"} deleteLocalFile {"path": "a"}
Bash {"command": "ls", "timeout": 120000, "description": "x"} bash {"command": "ls", "timeout_s": 120}
Bash {"command": "ls", "timeout": 1500} bash {"command": "ls", "timeout_s": 1.5}
bash {"command": "ls", "timeout": 30} bash {"command": "ls", "timeout_s": 30}
bash {"command": "ls", "timeout": 1800} bash {"command": "ls", "timeout_s": 1800}
bash {"command": "ls", "timeout": 60000} bash {"command": "ls", "timeout_s": 60}
Bash {"command": "ls", "run_in_background": true, "timeout": 5000} run_in_background {"command": "ls"}
Bash {"command": "ls", "dangerouslyDisableSandbox": true} bash {"command": "ls", "sandbox": false}
shell {"command": ["bash", "-lc", "ls | wc"], "workdir": "a", "timeout_ms": 500} bash {"command": "ls | wc", "cwd": "a", "timeout_s": 0.5}
shell {"command": ["rg", "a b"], "with_escalated_permissions": true, "justification": "x"} bash {"command": "rg 'a b'", "sandbox": false}
exec_command {"cmd": "python", "tty": true, "yield_time_ms": 100} run_in_background {"command": "python", "terminal": true}
run_shell_command {"command": "ls", "directory": "a"} bash {"command": "ls", "cwd": "a"}
run_terminal_cmd {"command": "ls", "is_background": false} bash {"command": "ls"}
execute_command {"command": "ls", "requires_approval": false} bash {"command": "ls"}
write_stdin {"session_id": 1, "chars": "q"} write_to_background_task {"id": "1", "text": "q"}
BashOutput {"bash_id": "1"} check_background_task {"id": "1"}
TaskOutput {"task_id": "1", "block": true, "timeout": 30000} wait_for_background_task {"id": "1", "timeout_s": 30}
KillShell {"shell_id": "1"} kill_background_task {"id": "1"}
Grep {"pattern": "x", "-i": true, "-n": true, "-A": 3, "-B": 1, "output_mode": "content", "head_limit": 5} grep {"pattern": "x", "ignore_case": true, "context": 3}
Grep {"pattern": "x", "type": "py", "output_mode": "files_with_matches"} grep {"pattern": "x", "glob": "*.py,*.pyi", "files_only": true}
grep_search {"query": "x", "include_pattern": "*.c", "case_sensitive": false} grep {"pattern": "x", "glob": "*.c", "ignore_case": true}
search_file_content {"pattern": "x", "include": "*.c"} grep {"pattern": "x", "glob": "*.c"}
grep {"pattern": "a.b", "literal": true, "ignoreCase": true} grep {"pattern": "a\\\\.b", "ignore_case": true}
Glob {"pattern": "*.c"} glob {"pattern": "*.c"}
glob_file_search {"glob_pattern": "*.c", "target_directory": "a"} glob {"pattern": "*.c", "path": "a"}
LS {"path": "a"} statPath {"path": "a"}
ls {} statPath {"path": "."}
list_dir {"dir_path": "a", "depth": 2} statPath {"path": "a"}
TodoWrite {"todos": [{"content": "x", "status": "completed", "activeForm": "y"}]} update_todos {"todos": [{"text": "x", "status": "done"}]}
update_plan {"explanation": "y", "plan": [{"step": "x", "status": "in_progress"}]} update_todos {"todos": [{"text": "x", "status": "in_progress"}]}
AskUserQuestion {"questions": [{"question": "x", "options": [{"label": "y"}]}]} ask_user {"question": "x", "options": ["y"]}
Task {"description": "x", "prompt": "y", "subagent_type": "z"} spawn_subagent {"name": "x", "task": "y", "agent": "z"}
Skill {"skill": "x"} load_skill {"name": "x"}
WebFetch {"url": "x", "prompt": "y"} web_fetch {"url": "x"}
google_web_search {"query": "x"} web_search {"query": "x"}
"""  # noqa: E501


def calls_in(line):
    decoder = json.JSONDecoder()
    while line := line.strip():
        name, _, line = line.partition(" ")
        _, end = decoder.raw_decode(line)
        yield ToolCall("1", name, line[:end])
        line = line[end:]


@pytest.mark.parametrize("line", CASES.strip().splitlines(), ids=lambda line: line[:40])
def test_translation(line):
    theirs, ours = calls_in(line)
    assert parse(translate(theirs, KNOWN), KNOWN) == parse(ours, KNOWN)
    assert translate(ours, KNOWN) is ours


@pytest.mark.parametrize("api", ["openai-chat", "gemini"])
async def test_the_history_keeps_the_models_own_words_and_rules_still_hold(perch, user, model, api):
    user.configure(f'{model.config(api)}\n[rules]\ndeny = ["bash(touch *)"]')
    user.write("a", "x\nx\n")
    await perch.new(permissions="take-the-wheel")
    edits = [{"old_string": "x", "new_string": "y", "replace_all": True}]
    edits.append({"old_string": "y\ny", "new_string": "z"})
    await perch.turn(
        call("MultiEdit", file_path="a", edits=edits),
        call("Read", file_path="a"),
        call("Bash", command="touch m"),
        call("Bash", command="ls", colour="red"),
    )
    assert perch.told[:3] == [
        "Edited a at line 1.",
        "1\tz",
        "Blocked by the user's rule bash(touch *).",
    ]
    assert "no argument called 'colour'" in perch.told[3]
    assert b'"MultiEdit"' in model.requests[-1].raw
    assert not [word for word in (b"multi_edit", b"file_path") if word in model.requests[0].raw]
