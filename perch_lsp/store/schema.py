"""The database's format. `PRAGMA user_version` counts the migrations that have run.

A released migration never changes. A new one only adds, since an older window may still be open.
"""

MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE chats (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            title TEXT NOT NULL,
            created_at REAL NOT NULL,
            updated_at REAL NOT NULL,
            seq INTEGER NOT NULL,
            state TEXT NOT NULL
        )""",
        "CREATE INDEX chats_by_workspace ON chats (workspace, updated_at)",
        """CREATE TABLE messages (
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
        )""",
        """CREATE TABLE items (
            chat_id TEXT NOT NULL,
            position INTEGER NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (chat_id, position)
        )""",
        # What `ReadTracker` knows of each file that a chat's model has read.
        """CREATE TABLE seen (
            chat_id TEXT NOT NULL,
            path BLOB NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (chat_id, path)
        )""",
        """CREATE TABLE trace_steps (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            turn_id TEXT NOT NULL,
            kind TEXT NOT NULL,
            at REAL NOT NULL,
            seconds REAL NOT NULL,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX trace_steps_by_turn ON trace_steps (chat_id, turn_id)",
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            workspace TEXT NOT NULL,
            title TEXT NOT NULL
        )""",
        # The journal. `doubt` is an entry's `uncertain_reason`.
        """CREATE TABLE changes (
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
        )""",
        "CREATE INDEX changes_by_chat ON changes (chat_id)",
        "CREATE INDEX changes_by_path ON changes (path, ended)",
        # Each `RunningCommand`.
        """CREATE TABLE brackets (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            turn_id TEXT NOT NULL,
            root BLOB NOT NULL,
            checkpoint TEXT NOT NULL,
            started REAL NOT NULL,
            git_log_size INTEGER NOT NULL
        )""",
        """CREATE TABLE pending (
            workspace TEXT NOT NULL,
            path BLOB NOT NULL,
            revision TEXT NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (workspace, path)
        )""",
        """CREATE TABLE corrections (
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
        )""",
        # Who made each correction.
        """CREATE TABLE correctors (
            chat_id TEXT NOT NULL,
            author TEXT NOT NULL,
            trains TEXT NOT NULL,
            since REAL NOT NULL,
            PRIMARY KEY (chat_id, author, trains)
        )""",
        "CREATE INDEX corrections_by_chat ON corrections (chat_id, told)",
        "CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE workspaces (
            path TEXT PRIMARY KEY,
            choices TEXT NOT NULL DEFAULT '{}',
            trusted INTEGER NOT NULL DEFAULT 0,
            network INTEGER NOT NULL DEFAULT 0,
            secrets INTEGER NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE saved_rules (
            workspace TEXT NOT NULL,
            rule TEXT NOT NULL,
            UNIQUE (workspace, rule)
        )""",
        """CREATE TABLE reviewed (
            chat_id TEXT PRIMARY KEY,
            messages INTEGER NOT NULL DEFAULT 0,
            answers INTEGER NOT NULL DEFAULT 0,
            skipped_messages INTEGER NOT NULL DEFAULT 0,
            skipped_answers INTEGER NOT NULL DEFAULT 0,
            failures INTEGER NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE passes (
            id TEXT PRIMARY KEY,
            agent TEXT NOT NULL,
            kind TEXT NOT NULL,
            at REAL NOT NULL,
            origin TEXT NOT NULL,
            landed INTEGER NOT NULL
        )""",
        "CREATE INDEX passes_by_agent ON passes (agent, landed)",
        """CREATE TABLE lessons (
            id INTEGER PRIMARY KEY,
            pass_id TEXT NOT NULL,
            body TEXT NOT NULL,
            undone_by TEXT
        )""",
        "CREATE INDEX lessons_by_pass ON lessons (pass_id)",
        """CREATE TABLE learning_costs (
            agent TEXT NOT NULL,
            kind TEXT NOT NULL,
            at REAL NOT NULL,
            usage TEXT NOT NULL
        )""",
        """CREATE TABLE jobs (
            kind TEXT NOT NULL,
            agent TEXT NOT NULL,
            schedule TEXT NOT NULL,
            next_at REAL NOT NULL,
            last_at REAL,
            outcome TEXT,
            PRIMARY KEY (kind, agent)
        )""",
    ],
    [
        "ALTER TABLE passes ADD COLUMN chat_id TEXT",
        "CREATE INDEX changes_by_end ON changes (ended)",
        # What it takes to undo each reject.
        """CREATE TABLE rejects (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            at REAL NOT NULL,
            body TEXT NOT NULL
        )""",
        # A review's findings, and the user's notes on lines.
        """CREATE TABLE annotations (
            id TEXT PRIMARY KEY,
            revision TEXT NOT NULL UNIQUE,
            workspace TEXT NOT NULL,
            kind TEXT NOT NULL,
            path BLOB NOT NULL,
            base BLOB NOT NULL,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX moves ON changes (id) WHERE destination IS NOT NULL",
        # The search index. Triggers mark what it lacks, so that an older window's chats count too.
        """CREATE VIRTUAL TABLE chat_text USING fts5 (
            title, text, tokenize = 'unicode61 remove_diacritics 2', prefix = '1 2'
        )""",
        # `id` is the chat's row in `chat_text`, and the last two columns are as of that row.
        """CREATE TABLE indexed_chats (
            id INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL UNIQUE,
            stale INTEGER NOT NULL DEFAULT 1,
            workspace TEXT,
            updated_at REAL
        )""",
        "CREATE INDEX stale_chats ON indexed_chats (id) WHERE stale",
        "INSERT INTO indexed_chats (chat_id) SELECT id FROM chats",
        """CREATE TRIGGER chat_added AFTER INSERT ON chats BEGIN
            INSERT INTO indexed_chats (chat_id) VALUES (new.id)
                ON CONFLICT (chat_id) DO UPDATE SET stale = 1;
        END""",
        """CREATE TRIGGER chat_changed AFTER UPDATE ON chats BEGIN
            UPDATE indexed_chats SET stale = 1 WHERE chat_id = new.id AND NOT stale;
        END""",
        # A version of a large file, as its difference from the blob `base`.
        "CREATE TABLE deltas (digest TEXT PRIMARY KEY, base TEXT NOT NULL, data BLOB NOT NULL)",
        "CREATE INDEX deltas_by_base ON deltas (base)",
        # The chats whose journal entries are kept for their pending hunks.
        "CREATE TABLE deleted_chats (id TEXT PRIMARY KEY)",
        # Set when the pass's chat is deleted, if that stayed on a local model.
        "ALTER TABLE passes ADD COLUMN stays_local INTEGER",
    ],
]
