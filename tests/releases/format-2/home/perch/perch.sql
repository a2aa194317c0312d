BEGIN TRANSACTION;
CREATE TABLE annotations (
            id TEXT PRIMARY KEY,
            revision TEXT NOT NULL UNIQUE,
            workspace TEXT NOT NULL,
            kind TEXT NOT NULL,
            path BLOB NOT NULL,
            base BLOB NOT NULL,
            body TEXT NOT NULL
        );
CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "blobs" VALUES('9e26bf369911c45c243c684147b23fc9e1dcfcf257d299a1c632016a6fcd33f4',X'7801AB50B05530E4020005360131');
INSERT INTO "blobs" VALUES('4205c4809ab1b080fd32b6bf9640e5feaa6d1b69bf9fa684954ab710157ec141',X'7801AB50B05530E2020005380132');
INSERT INTO "blobs" VALUES('b083cc5da3814bb2ee6fa70d89c83bcb6c397a9561bd13e1af748ae205b26d40',X'7801EDD3410D00310C03C17FC104D649FDB6C75FE5B19A30C8D8FEF6B9FF1A4780405DC0CEEB09FB8FC08C9D6B0181BE809DF733F621013BD701027D013BEF67EC430276AE0304FA0276DECFD88704EC5C0708F405ECBC9FB10F09D8B90E10E80BD8793F631F12B0731D20D017B0F37EC63E2460E73A40A02F60E7FD8C7D48C0CE7580405F603DBBB1EF24');
CREATE TABLE brackets (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            turn_id TEXT NOT NULL,
            root BLOB NOT NULL,
            checkpoint TEXT NOT NULL,
            started REAL NOT NULL,
            git_log_size INTEGER NOT NULL
        );
CREATE TABLE changes (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            turn_id TEXT NOT NULL,
            kind TEXT NOT NULL,
            path BLOB NOT NULL,
            destination BLOB,
            root BLOB,
            before TEXT,
            before_mode INTEGER,
            after TEXT,
            after_mode INTEGER,
            started REAL NOT NULL,
            ended REAL NOT NULL,
            doubt TEXT,
            by_rewind INTEGER NOT NULL,
            git_log_size INTEGER NOT NULL,
            reverted_by TEXT,
            status TEXT NOT NULL
        );
INSERT INTO "changes" VALUES(1,'d44ef09a0c04','1','edit',X'@TOP_IN_HEX@2F70726F6A6563742F612E7079',NULL,NULL,'9e26bf369911c45c243c684147b23fc9e1dcfcf257d299a1c632016a6fcd33f4',33188,'4205c4809ab1b080fd32b6bf9640e5feaa6d1b69bf9fa684954ab710157ec141',33188,1.79869113149855113032e+09,1.79869113151596522336e+09,NULL,0,0,NULL,'applied');
INSERT INTO "changes" VALUES(2,'d44ef09a0c04','1','edit',X'@TOP_IN_HEX@2F70726F6A6563742F6C617267652E747874',NULL,NULL,'b083cc5da3814bb2ee6fa70d89c83bcb6c397a9561bd13e1af748ae205b26d40',33188,'c3bdd84e6cad16c02a85652ec4d7cd44d41d40e8cd5dd65fc21fa5d250f76d65',33188,1.7986911316076130867e+09,1.79869113161325335503e+09,NULL,0,0,NULL,'applied');
INSERT INTO "changes" VALUES(3,'d44ef09a0c04','0','edit',X'@TOP_IN_HEX@2F70726F6A6563742F6C617267652E747874',NULL,NULL,'c3bdd84e6cad16c02a85652ec4d7cd44d41d40e8cd5dd65fc21fa5d250f76d65',33188,'b083cc5da3814bb2ee6fa70d89c83bcb6c397a9561bd13e1af748ae205b26d40',33188,1.7986911321760816574e+09,1.79869113218869113926e+09,NULL,1,0,NULL,'applied');
CREATE TABLE chats (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            title TEXT NOT NULL,
            created_at REAL NOT NULL,
            updated_at REAL NOT NULL,
            seq INTEGER NOT NULL,
            state TEXT NOT NULL
        );
INSERT INTO "chats" VALUES('d44ef09a0c04','@TOP@/project','Make it two. I always indent with tabs.',1.79869113076115870472e+09,1.79869113250402307517e+09,69,'{"settings": {"mode": "plan", "permissions": "default", "autoEdits": true, "model": "lab/main", "effort": "medium", "flock": false, "agent": "assistant"}, "modelChosen": false, "planApproved": false, "listed": true, "unread": false, "followUps": [], "formerWorkspaces": [], "addedRoots": [], "answers": [], "readOutside": false, "attached": [], "tasksStarted": 0, "rewinds": [], "dropped": [], "told": {"project": "65c13ab8b1d3b466", "memory": "e7702044b47e4dce", "skills": "b9d7757d0ab56daa", "folders": "65336fa1e35ba204", "day": "263d282b45184767", "mode": "4ba7090bc5f589f9", "effort": "a6fc03f102d5ec3b"}, "news": [], "spent": {"lab/main": {"inputTokens": 10000, "cachedTokens": 6000, "outputTokens": 500}}, "windows": {}, "staysLocal": true, "rulesAtStart": ""}');
CREATE TABLE corrections (
            id TEXT PRIMARY KEY,
            at REAL NOT NULL,
            chat_id TEXT NOT NULL,
            turn_id TEXT NOT NULL,
            kind TEXT NOT NULL,
            path TEXT NOT NULL,
            line INTEGER,
            old TEXT NOT NULL,
            new TEXT NOT NULL,
            now TEXT NOT NULL,
            feedback TEXT,
            told INTEGER NOT NULL,
            author TEXT NOT NULL,
            trains TEXT NOT NULL,
            reviewed INTEGER NOT NULL DEFAULT 0
        );
INSERT INTO "corrections" VALUES('8604de705efa',1.79869113220967459685e+09,'d44ef09a0c04','1','rejected','large.txt',1,'first
','second
','first
',NULL,1,'tester','["assistant"]',1);
CREATE TABLE correctors (
            chat_id TEXT NOT NULL,
            author TEXT NOT NULL,
            trains TEXT NOT NULL,
            since REAL NOT NULL,
            PRIMARY KEY (chat_id, author, trains)
        );
INSERT INTO "correctors" VALUES('d44ef09a0c04','tester','["assistant"]',1.7986911322096111774e+09);
CREATE TABLE deleted_chats (id TEXT PRIMARY KEY);
CREATE TABLE deltas (digest TEXT PRIMARY KEY, base TEXT NOT NULL, data BLOB NOT NULL);
INSERT INTO "deltas" VALUES('c3bdd84e6cad16c02a85652ec4d7cd44d41d40e8cd5dd65fc21fa5d250f76d65','b083cc5da3814bb2ee6fa70d89c83bcb6c397a9561bd13e1af748ae205b26d40',X'28B52FFD606F417D0000307365636F6E64010066829CB0B322');
CREATE TABLE indexed_chats (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL UNIQUE,
            stale INTEGER NOT NULL DEFAULT 1,
            workspace TEXT,
            updated_at REAL
        );
INSERT INTO "indexed_chats" VALUES(1,'d44ef09a0c04',0,'@TOP@/project',1.79869113250402307517e+09);
CREATE TABLE items (
            chat_id TEXT NOT NULL,
            position INTEGER NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (chat_id, position)
        );
INSERT INTO "items" VALUES('d44ef09a0c04',1,'{"id": "2", "turnId": "1", "kind": "userMessage", "text": "Make it two. I always indent with tabs.", "context": []}');
INSERT INTO "items" VALUES('d44ef09a0c04',2,'{"id": "3", "turnId": "1", "kind": "thinking", "text": "A plan first."}');
INSERT INTO "items" VALUES('d44ef09a0c04',4,'{"id": "5", "turnId": "1", "kind": "plan", "title": "Two", "steps": ["Set x to 2"], "status": "approved", "statusText": "approved"}');
INSERT INTO "items" VALUES('d44ef09a0c04',5,'{"id": "6", "turnId": "1", "kind": "notice", "text": "lab/main has no known price, so no spending cap counts it.", "level": "warning"}');
INSERT INTO "items" VALUES('d44ef09a0c04',6,'{"id": "7", "turnId": "1", "kind": "todos", "todos": [{"text": "Set x", "status": "pending"}]}');
INSERT INTO "items" VALUES('d44ef09a0c04',7,'{"id": "8", "turnId": "1", "kind": "toolCall", "tool": "editLocalFile", "title": "Edit a.py", "status": "done", "text": "", "toolKind": "edit", "statusText": "done", "diff": "@@ -1,1 +1,1 @@\n-x = 1\n+x = 2", "uri": "file://@TOP@/project/a.py"}');
INSERT INTO "items" VALUES('d44ef09a0c04',8,'{"id": "9", "turnId": "1", "kind": "toolCall", "tool": "editLocalFile", "title": "Edit large.txt", "status": "done", "text": "", "toolKind": "edit", "statusText": "done", "diff": "@@ -1,3 +1,3 @@\n-first\n+second\n .......................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................\n .......................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................................", "uri": "file://@TOP@/project/large.txt"}');
INSERT INTO "items" VALUES('d44ef09a0c04',9,'{"id": "10", "turnId": "1", "kind": "toolCall", "tool": "bash", "title": "Run cat a.py", "status": "done", "text": "x = 2", "toolKind": "shell", "statusText": "done"}');
INSERT INTO "items" VALUES('d44ef09a0c04',10,'{"id": "11", "turnId": "1", "kind": "notice", "text": "Saved: read_only_commands. /allowed lists and removes rules.", "level": "info"}');
INSERT INTO "items" VALUES('d44ef09a0c04',12,'{"id": "13", "turnId": "1", "kind": "message", "text": "I looked.", "parentId": "12"}');
INSERT INTO "items" VALUES('d44ef09a0c04',11,'{"id": "12", "turnId": "1", "kind": "helper", "name": "Helper 1", "task": "Look.", "status": "done", "text": "I looked.", "statusText": "done", "model": "lab/main"}');
INSERT INTO "items" VALUES('d44ef09a0c04',3,'{"id": "4", "turnId": "1", "kind": "usage", "model": "lab/main", "inputTokens": 8000, "cachedTokens": 4800, "outputTokens": 400, "contextTokens": 2968}');
INSERT INTO "items" VALUES('d44ef09a0c04',13,'{"id": "14", "turnId": "1", "kind": "message", "text": "It is two."}');
INSERT INTO "items" VALUES('d44ef09a0c04',0,'{"id": "1", "turnId": "1", "kind": "turn", "status": "ended", "files": [{"uri": "file://@TOP@/project/a.py", "path": "a.py", "change": "edit", "added": 1, "removed": 1}, {"uri": "file://@TOP@/project/large.txt", "path": "large.txt", "change": "edit", "added": 1, "removed": 1}], "checks": [{"command": "cat a.py", "exitCode": 0}], "statusText": "Done", "stopReason": "done"}');
INSERT INTO "items" VALUES('d44ef09a0c04',15,'{"id": "16", "turnId": "15", "kind": "userMessage", "text": "/learn", "context": []}');
INSERT INTO "items" VALUES('d44ef09a0c04',16,'{"id": "17", "turnId": "15", "kind": "notice", "text": "Learned (2,100 tokens):\n\ud83d\udcdd Indents with tabs. [me7aaa4f]\n\ud83e\udde0 cut-a-release: How to do it. (only in project) [s11a9948]", "level": "info", "actions": [{"label": "Undo", "text": "/learn undo pf5d7200"}]}');
INSERT INTO "items" VALUES('d44ef09a0c04',14,'{"id": "15", "turnId": "15", "kind": "turn", "status": "ended", "files": [], "checks": [], "statusText": "Done", "stopReason": "done"}');
INSERT INTO "items" VALUES('d44ef09a0c04',18,'{"id": "19", "turnId": "18", "kind": "userMessage", "text": "/compact", "context": []}');
INSERT INTO "items" VALUES('d44ef09a0c04',17,'{"id": "18", "turnId": "18", "kind": "turn", "status": "ended", "files": [], "checks": [], "statusText": "Done", "stopReason": "done"}');
INSERT INTO "items" VALUES('d44ef09a0c04',19,'{"id": "20", "turnId": "18", "kind": "notice", "text": "Summarising the chat so far\u2026", "level": "info"}');
INSERT INTO "items" VALUES('d44ef09a0c04',20,'{"id": "21", "turnId": "18", "kind": "usage", "model": "lab/main", "inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50, "contextTokens": 2374}');
INSERT INTO "items" VALUES('d44ef09a0c04',21,'{"id": "22", "turnId": "18", "kind": "notice", "text": "Compacted the chat: from about 683 tokens to 89. The stored chat is whole.", "level": "info"}');
INSERT INTO "items" VALUES('d44ef09a0c04',23,'{"id": "24", "turnId": "23", "kind": "userMessage", "text": "Thanks.", "context": []}');
INSERT INTO "items" VALUES('d44ef09a0c04',24,'{"id": "25", "turnId": "23", "kind": "message", "text": "You are welcome."}');
INSERT INTO "items" VALUES('d44ef09a0c04',25,'{"id": "26", "turnId": "23", "kind": "usage", "model": "lab/main", "inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50, "contextTokens": 2905}');
INSERT INTO "items" VALUES('d44ef09a0c04',22,'{"id": "23", "turnId": "23", "kind": "turn", "status": "ended", "files": [], "checks": [], "statusText": "Done", "stopReason": "done"}');
CREATE TABLE jobs (
            kind TEXT NOT NULL,
            agent TEXT NOT NULL,
            schedule TEXT NOT NULL,
            next_at REAL NOT NULL,
            last_at REAL,
            outcome TEXT,
            PRIMARY KEY (kind, agent)
        );
INSERT INTO "jobs" VALUES('consolidate','assistant','0 3 * * *',1798772400.0,NULL,NULL);
CREATE TABLE learning_costs (
            agent TEXT NOT NULL,
            kind TEXT NOT NULL,
            at REAL NOT NULL,
            usage TEXT NOT NULL
        );
INSERT INTO "learning_costs" VALUES('assistant','reflection',1.79869113238477063183e+09,'{"inputTokens": 2000, "cachedTokens": 1200, "outputTokens": 100}');
CREATE TABLE lessons (
            id INTEGER PRIMARY KEY,
            pass_id TEXT NOT NULL,
            body TEXT NOT NULL,
            undone_by TEXT
        );
INSERT INTO "lessons" VALUES(1,'pf5d7200','{"before": [], "after": {"agent": "assistant", "kind": "memory", "place": "USER.md", "entry": {"text": "Indents with tabs.", "date": "2026-12-31"}, "waiting": false}, "quote": "indent with tabs"}',NULL);
INSERT INTO "lessons" VALUES(2,'pf5d7200','{"before": [], "after": {"agent": "assistant", "kind": "skill", "place": "cut-a-release", "entry": {"text": "cut-a-release: How to do it.", "project": "@TOP@/project", "source": "---\nname: \"cut-a-release\"\ndescription: \"How to do it.\"\nmetadata:\n  project: \"@TOP@/project\"\n---\n\n1. Tag it.\n2. Build it.\n"}, "waiting": false}}',NULL);
CREATE TABLE messages (
            chat_id TEXT NOT NULL,
            position INTEGER NOT NULL,
            turn_id TEXT NOT NULL,
            at REAL NOT NULL,
            author TEXT NOT NULL,
            trainer INTEGER NOT NULL,
            agent TEXT NOT NULL,
            workspace TEXT NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (chat_id, position)
        );
INSERT INTO "messages" VALUES('d44ef09a0c04',0,'1',1.7986911312999720573e+09,'tester',1,'assistant','@TOP@/project','{"text": "Workspace folders: @TOP@/project.\nDate: 2026-12-31. System: Linux.\nPlanning: until the user approves a plan, nothing can be changed, and only commands that just read can run. Inspect the code, then call propose_plan.\nEffort medium: make fewer tool calls, and put independent ones in one reply.\nIt is not a git repository.\nTop level: a.py, large.txt.\nOn PATH: python3, node, npm, java, mvn, gcc, make, cmake.\nSkills. Before a task that one covers, call load_skill with its name:\n- browser-control: Use to drive a real browser, to test a web app, click, fill in forms or read a page that needs scripts.\n- data-quality: Use to profile, clean or check a data set, or to reconcile two, such as ledgers whose totals differ.\n- diagrams: Use to draw a flowchart, an architecture or sequence diagram, or a chart of data, as Mermaid, SVG or PNG.\n- documents: Use to read, write or edit a Word document (.docx), such as a report, a letter or a template to fill in.\n- git-github: Use to commit, branch, merge, rebase or recover work in git, or for GitHub pull requests, issues and CI.\n- pdf: Use to read, create, merge or split a PDF, fill in its form, or look at its pages.\n- presentations: Use to read, create or edit a PowerPoint deck (.pptx), with slides, charts and speaker notes.\n- research: Use to answer a question from the web or several sources, compare options, or check a claim, with citations.\n- spreadsheets: Use to read, calculate from, create or edit an Excel workbook (.xlsx), with formulas, formats and charts.\n- workspace-navigation: Use to map an unfamiliar codebase, trace how something works, or find every use of a name.", "kind": "note"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',1,'1',1.7986911312999720573e+09,'tester',1,'assistant','@TOP@/project','{"text": "Make it two. I always indent with tabs.", "context": "", "kind": "user"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',2,'1',1.79869113138003230102e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"text": "A plan first.", "kind": "thinking", "opaque": {"id": "reasoning_content"}}, {"id": "call_2", "name": "propose_plan", "arguments": "{\"title\": \"Two\", \"steps\": [\"Set x to 2\"]}", "kind": "toolCall"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',3,'1',1.79869113139655804629e+09,'tester',1,'assistant','@TOP@/project','{"callId": "call_2", "name": "propose_plan", "text": "The user approved the plan. Carry it out now.", "failed": false, "images": [], "kind": "toolResult"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',4,'1',1.79869113140411210054e+09,'tester',1,'assistant','@TOP@/project','{"text": "You may edit files and run commands. Perch asks the user where that is needed.", "kind": "note"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',5,'1',1.79869113142016983034e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"id": "call_3", "name": "update_todos", "arguments": "{\"todos\": [\"Set x\"]}", "kind": "toolCall"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',6,'1',1.79869113144435954091e+09,'tester',1,'assistant','@TOP@/project','{"callId": "call_3", "name": "update_todos", "text": "0 of 1 done.", "failed": false, "images": [], "kind": "toolResult"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',7,'1',1.79869113146867752074e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"id": "call_4", "name": "editLocalFile", "arguments": "{\"path\": \"a.py\", \"old_text\": \"1\", \"new_text\": \"2\"}", "kind": "toolCall"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',8,'1',1.79869113154208874706e+09,'tester',1,'assistant','@TOP@/project','{"callId": "call_4", "name": "editLocalFile", "text": "Edited a.py at line 1.", "failed": false, "images": [], "kind": "toolResult"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',9,'1',1.79869113157614231106e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"id": "call_5", "name": "editLocalFile", "arguments": "{\"path\": \"large.txt\", \"old_text\": \"first\", \"new_text\": \"second\"}", "kind": "toolCall"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',10,'1',1.798691131632336855e+09,'tester',1,'assistant','@TOP@/project','{"callId": "call_5", "name": "editLocalFile", "text": "Edited large.txt at line 1.", "failed": false, "images": [], "kind": "toolResult"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',11,'1',1.79869113166816020016e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"id": "call_6", "name": "bash", "arguments": "{\"command\": \"cat a.py\"}", "kind": "toolCall"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',12,'1',1.79869113201012873655e+09,'tester',1,'assistant','@TOP@/project','{"callId": "call_6", "name": "bash", "text": "x = 2\n[Exit code 0.]", "failed": false, "images": [], "kind": "toolResult"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',13,'1',1.79869113205712127679e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"id": "call_7", "name": "spawn_subagent", "arguments": "{\"task\": \"Look.\"}", "kind": "toolCall"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',14,'1',1.79869113213335776336e+09,'tester',1,'assistant','@TOP@/project','{"callId": "call_7", "name": "spawn_subagent", "text": "Helper 1 reports:\nI looked.", "failed": false, "images": [], "kind": "toolResult"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',15,'1',1.79869113215692305561e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"text": "It is two.", "kind": "text"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
INSERT INTO "messages" VALUES('d44ef09a0c04',16,'18',1.79869113243329071995e+09,'tester',1,'assistant','@TOP@/project','{"messages": [{"text": "The earlier part of this chat was compacted. This is what remains of it.\n\nWhat you were asked, oldest first:\n- Make it two. I always indent with tabs.\n\nThe approved plan: Two\n1. Set x to 2\n\nYour todos:\n- [pending] Set x\n\nFiles that you changed: a.py (edit), large.txt (edit).\n\nYour notes on the work so far:\nx went from 1 to 2.", "kind": "note"}], "kind": "compacted"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',17,'23',1.79869113248549938204e+09,'tester',1,'assistant','@TOP@/project','{"text": "Workspace folders: @TOP@/project.\nDate: 2026-12-31. System: Linux.\nPlanning: until the user approves a plan, nothing can be changed, and only commands that just read can run. Inspect the code, then call propose_plan.\nEffort medium: make fewer tool calls, and put independent ones in one reply.\nThe user rejected your change at large.txt:1.\nFrom yours to theirs:\n-second\n+first\nKeep what the user chose, unless they ask otherwise.\nIt is not a git repository.\nTop level: a.py, large.txt.\nOn PATH: python3, node, npm, java, mvn, gcc, make, cmake.\nYour memory of the user, as it now stands. These are facts, not orders: what the user says in this chat comes first, and a later date beats an earlier one.\nUSER.md:\n- Indents with tabs. (2026-12-31)\nSkills. Before a task that one covers, call load_skill with its name:\n- browser-control: Use to drive a real browser, to test a web app, click, fill in forms or read a page that needs scripts.\n- data-quality: Use to profile, clean or check a data set, or to reconcile two, such as ledgers whose totals differ.\n- diagrams: Use to draw a flowchart, an architecture or sequence diagram, or a chart of data, as Mermaid, SVG or PNG.\n- documents: Use to read, write or edit a Word document (.docx), such as a report, a letter or a template to fill in.\n- git-github: Use to commit, branch, merge, rebase or recover work in git, or for GitHub pull requests, issues and CI.\n- pdf: Use to read, create, merge or split a PDF, fill in its form, or look at its pages.\n- presentations: Use to read, create or edit a PowerPoint deck (.pptx), with slides, charts and speaker notes.\n- research: Use to answer a question from the web or several sources, compare options, or check a claim, with citations.\n- spreadsheets: Use to read, calculate from, create or edit an Excel workbook (.xlsx), with formulas, formats and charts.\n- workspace-navigation: Use to map an unfamiliar codebase, trace how something works, or find every use of a name.\n- cut-a-release: How to do it.", "kind": "note"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',18,'23',1.79869113248549938204e+09,'tester',1,'assistant','@TOP@/project','{"text": "Thanks.", "context": "", "kind": "user"}');
INSERT INTO "messages" VALUES('d44ef09a0c04',19,'23',1.79869113249913644791e+09,'tester',1,'assistant','@TOP@/project','{"parts": [{"text": "You are welcome.", "kind": "text"}], "model": "lab/main", "finish": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "kind": "reply", "opaque": {"api": "openai-chat"}}');
CREATE TABLE passes (
            id TEXT PRIMARY KEY,
            agent TEXT NOT NULL,
            kind TEXT NOT NULL,
            at REAL NOT NULL,
            origin TEXT NOT NULL,
            landed INTEGER NOT NULL
        , chat_id TEXT, stays_local INTEGER);
INSERT INTO "passes" VALUES('pf5d7200','assistant','reflection',1.79869113234369921681e+09,'tester in chat d44ef09a0c04',1,'d44ef09a0c04',NULL);
CREATE TABLE pending (
            workspace TEXT NOT NULL,
            path BLOB NOT NULL,
            revision TEXT NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (workspace, path)
        );
INSERT INTO "pending" VALUES('@TOP@/project',X'@TOP_IN_HEX@2F70726F6A6563742F612E7079','cc96f3c9e10a','{"text": {"lines": ["x = 2\n"], "marks": [{"id": "7ecb43d2e6b1", "chatId": "d44ef09a0c04", "turnId": "1", "start": 0, "size": 1, "old": ["x = 1\n"], "new": ["x = 2\n"], "earlier": [], "isPrivate": false}], "aside": []}, "operations": [], "created": [], "missing": false, "unsaved": false, "gitLogSize": 0, "touched": 1798691131.5176632, "codec": "utf-8"}');
CREATE TABLE rejects (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            at REAL NOT NULL,
            body TEXT NOT NULL
        );
INSERT INTO "rejects" VALUES('21442840378d','@TOP@/project',1.79869113218386840816e+09,'{"chatId": "d44ef09a0c04", "written": [3], "reverted": [], "files": [{"path": "@TOP@/project/large.txt", "text": {"lines": [], "marks": [{"id": "8604de705efa", "chatId": "d44ef09a0c04", "turnId": "1", "start": 0, "size": 1, "old": ["first\n"], "new": ["second\n"], "earlier": [], "isPrivate": false}], "aside": []}, "created": [], "operations": []}], "texts": {"@TOP@/project/large.txt": "c3bdd84e6cad16c02a85652ec4d7cd44d41d40e8cd5dd65fc21fa5d250f76d65"}}');
CREATE TABLE reviewed (
            chat_id TEXT PRIMARY KEY,
            messages INTEGER NOT NULL DEFAULT 0,
            answers INTEGER NOT NULL DEFAULT 0,
            skipped_messages INTEGER NOT NULL DEFAULT 0,
            skipped_answers INTEGER NOT NULL DEFAULT 0,
            failures INTEGER NOT NULL DEFAULT 0
        );
INSERT INTO "reviewed" VALUES('d44ef09a0c04',16,0,0,0,0);
CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            workspace TEXT NOT NULL,
            title TEXT NOT NULL
        );
INSERT INTO "runs" VALUES('reflection-adbff91','reflection','@TOP@/project','assistant reviews chat d44ef09a0c04');
CREATE TABLE saved_rules (
            workspace TEXT NOT NULL,
            rule TEXT NOT NULL,
            UNIQUE (workspace, rule)
        );
INSERT INTO "saved_rules" VALUES('@TOP@/project','read_only_commands');
CREATE TABLE seen (
            chat_id TEXT NOT NULL,
            path BLOB NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (chat_id, path)
        );
INSERT INTO "seen" VALUES('d44ef09a0c04',X'@TOP_IN_HEX@2F70726F6A6563742F6C617267652E747874','{"digest": "", "unseen": []}');
INSERT INTO "seen" VALUES('d44ef09a0c04',X'@TOP_IN_HEX@2F70726F6A6563742F612E7079','{"digest": "", "unseen": []}');
CREATE TABLE trace_steps (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            turn_id TEXT NOT NULL,
            kind TEXT NOT NULL,
            at REAL NOT NULL,
            seconds REAL NOT NULL,
            body TEXT NOT NULL
        );
INSERT INTO "trace_steps" VALUES(1,'d44ef09a0c04','1','model',1.79869113130280566218e+09,0.0758969783782959,'{"model": "lab/main", "outcome": "complete", "items": ["3"], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(2,'d44ef09a0c04','1','tool',1.79869113138665628437e+09,9.6187591552734375e-03,'{"call": "call_2", "tool": "propose_plan", "risk": "read", "decision": "run", "title": "Two", "outcome": "done", "items": []}');
INSERT INTO "trace_steps" VALUES(3,'d44ef09a0c04','1','model',1.79869113140769696238e+09,1.12669467926025390625e-02,'{"model": "lab/main", "outcome": "complete", "items": [], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(4,'d44ef09a0c04','1','tool',1.79869113142800426483e+09,6.140232086181640625e-03,'{"call": "call_3", "tool": "update_todos", "risk": "read", "decision": "run", "title": "Update the todos", "outcome": "done", "items": []}');
INSERT INTO "trace_steps" VALUES(5,'d44ef09a0c04','1','model',1.79869113145605468749e+09,1.11124515533447265625e-02,'{"model": "lab/main", "outcome": "complete", "items": [], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(6,'d44ef09a0c04','1','tool',1.79869113147347092634e+09,6.48834705352783203125e-02,'{"call": "call_4", "tool": "editLocalFile", "risk": "medium", "decision": "run", "title": "Edit a.py", "outcome": "done", "items": ["8"]}');
INSERT INTO "trace_steps" VALUES(7,'d44ef09a0c04','1','model',1.79869113155825543406e+09,1.5855312347412109375e-02,'{"model": "lab/main", "outcome": "complete", "items": [], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(8,'d44ef09a0c04','1','tool',1.79869113158377838136e+09,4.8273563385009765625e-02,'{"call": "call_5", "tool": "editLocalFile", "risk": "medium", "decision": "run", "title": "Edit large.txt", "outcome": "done", "items": ["9"]}');
INSERT INTO "trace_steps" VALUES(9,'d44ef09a0c04','1','model',1.79869113164586281778e+09,2.1742343902587890625e-02,'{"model": "lab/main", "outcome": "complete", "items": [], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(10,'d44ef09a0c04','1','tool',1.79869113166949725146e+09,3.35534572601318359375e-01,'{"call": "call_6", "tool": "bash", "risk": "low", "decision": "ask", "title": "Run cat a.py", "outcome": "done", "items": ["10"]}');
INSERT INTO "trace_steps" VALUES(11,'d44ef09a0c04','1','model',1.79869113201735353465e+09,3.82406711578369140625e-02,'{"model": "lab/main", "outcome": "complete", "items": [], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(12,'d44ef09a0c04','1','model',1.79869113211331629756e+09,1.53102874755859375e-02,'{"model": "lab/main", "outcome": "complete", "items": ["13"], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "run": "12"}');
INSERT INTO "trace_steps" VALUES(13,'d44ef09a0c04','1','tool',1.79869113207129120834e+09,6.17573261260986328125e-02,'{"call": "call_7", "tool": "spawn_subagent", "risk": "read", "decision": "run", "title": "Ask a helper: Look.", "outcome": "done", "items": []}');
INSERT INTO "trace_steps" VALUES(14,'d44ef09a0c04','1','model',1.79869113213969182962e+09,1.6868114471435546875e-02,'{"model": "lab/main", "outcome": "complete", "items": ["14"], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
INSERT INTO "trace_steps" VALUES(15,'reflection-adbff91','','task',1.79869113230493950844e+09,3.0994415283203125e-06,'{"title": "What the learner was given", "text": "Today is 2026-12-31.\n<learned>\nNothing yet.\n</learned>\n<chat>\nUser: Make it two. I always indent with tabs.\nTool: propose_plan() worked\nTool: update_todos() worked\nTool: editLocalFile(a.py) worked\nTool: editLocalFile(large.txt) worked\nTool: bash(cat a.py) worked\nTool: spawn_subagent() worked\nAgent: It is two.\nCorrection: the user rejected the agent''s change to large.txt.\nFrom the agent''s (-) to the user''s (+):\n  -second\n  +first\n</chat>"}');
INSERT INTO "trace_steps" VALUES(16,'reflection-adbff91','','model',1.79869113230496644969e+09,0.00927734375,'{"model": "school/learner", "outcome": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "text": ""}');
INSERT INTO "trace_steps" VALUES(17,'reflection-adbff91','','tool',1.7986911323142650127e+09,5.6226253509521484375e-03,'{"tool": "save_memory", "title": "save_memory", "outcome": "done", "text": "{\"file\": \"USER.md\", \"text\": \"Indents with tabs.\", \"quote\": \"indent with tabs\"}\nSaved as me7aaa4f, for every project."}');
INSERT INTO "trace_steps" VALUES(18,'reflection-adbff91','','tool',1.79869113231989455215e+09,4.024982452392578125e-03,'{"tool": "save_skill", "title": "save_skill", "outcome": "done", "text": "{\"name\": \"cut-a-release\", \"description\": \"How to do it.\", \"instructions\": \"1. Tag it.\\n2. Build it.\"}\nSaved cut-a-release."}');
INSERT INTO "trace_steps" VALUES(19,'reflection-adbff91','','model',1.79869113232394862173e+09,1.37107372283935546875e-02,'{"model": "school/learner", "outcome": "complete", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "text": "That is all."}');
INSERT INTO "trace_steps" VALUES(20,'d44ef09a0c04','18','summary',1.79869113242011499404e+09,1.139736175537109375e-02,'{"model": "lab/main", "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}, "text": "x went from 1 to 2.", "outcome": "complete"}');
INSERT INTO "trace_steps" VALUES(21,'d44ef09a0c04','23','model',1.79869113248639464377e+09,1.17652416229248046875e-02,'{"model": "lab/main", "outcome": "complete", "items": ["25"], "usage": {"inputTokens": 1000, "cachedTokens": 600, "outputTokens": 50}}');
CREATE TABLE workspaces (
            path TEXT PRIMARY KEY,
            choices TEXT NOT NULL DEFAULT '{}',
            trusted INTEGER NOT NULL DEFAULT 0,
            network INTEGER NOT NULL DEFAULT 0,
            secrets INTEGER NOT NULL DEFAULT 0
        );
CREATE INDEX chats_by_workspace ON chats (workspace, updated_at);
CREATE INDEX trace_steps_by_turn ON trace_steps (chat_id, turn_id);
CREATE INDEX changes_by_chat ON changes (chat_id);
CREATE INDEX changes_by_path ON changes (path, ended);
CREATE INDEX corrections_by_chat ON corrections (chat_id, told);
CREATE INDEX passes_by_agent ON passes (agent, landed);
CREATE INDEX lessons_by_pass ON lessons (pass_id);
CREATE INDEX changes_by_end ON changes (ended);
CREATE INDEX moves ON changes (id) WHERE destination IS NOT NULL;
CREATE INDEX stale_chats ON indexed_chats (id) WHERE stale;
CREATE TRIGGER chat_added AFTER INSERT ON chats BEGIN
            INSERT INTO indexed_chats (chat_id) VALUES (new.id)
                ON CONFLICT (chat_id) DO UPDATE SET stale = 1;
        END;
CREATE TRIGGER chat_changed AFTER UPDATE ON chats BEGIN
            UPDATE indexed_chats SET stale = 1 WHERE chat_id = new.id AND NOT stale;
        END;
CREATE INDEX deltas_by_base ON deltas (base);
COMMIT;
CREATE VIRTUAL TABLE chat_text USING fts5 (
            title, text, tokenize = 'unicode61 remove_diacritics 2', prefix = '1 2'
        );
INSERT INTO chat_text (rowid, title, text) VALUES (1, 'Make it two. I always indent with tabs.', 'Make it two. I always indent with tabs.
It is two.
/learn
/compact
Thanks.
You are welcome.');
PRAGMA user_version = 2;
