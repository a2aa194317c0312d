/** Recognizes `/` and `!` commands as the server does. test_slash_commands.py compares the two. */

// Python's `\w` and `\s`. JavaScript's `\w` is ASCII only, and its `\s` is a different set.
const WORD = String.raw`\p{L}\p{N}_`;
const SPACE = String.raw`\p{White_Space}\x1c-\x1f`;
const COMMAND = new RegExp(`^[${SPACE}]*/(?!_)([${WORD}][${WORD}:-]*)(?![^${SPACE}])`, "u");
const DOTTED = new RegExp(`^[${SPACE}]*/([${WORD}:-]+(?:\\.[${WORD}:-]+)+)(?![^${SPACE}])`, "u");
const SHELL = new RegExp(`^[${SPACE}]*!(?![[!=])[${SPACE}]*[^${SPACE}]`, "u");
const MAX_NAME_LENGTH = 64;
const SENTENCE_WORDS = 3;

/** Returns the name of the command that `text` starts with, or undefined for a message. */
export function commandName(text: string): string | undefined {
  return COMMAND.exec(text)?.[1]?.toLowerCase();
}

/** Returns whether `/word and more` is a message, given that no command has that name. */
export function mayBeSentence(text: string): boolean {
  const name = commandName(text);
  return !!name && !/:|^mcp__/.test(name) && text.trim().split(/\s+/).length >= SENTENCE_WORDS;
}

/** Returns whether `text` is `!COMMAND`, which the server runs in a shell. */
export function isShellCommand(text: string): boolean {
  return SHELL.test(text);
}

/**
 * Returns `a-b` for a text that starts with `/a.b`. The server runs that command if it exists (it
 * comes from a file `a.b.md`), and otherwise reads `/a.b` as a path in a message.
 */
export function dottedCommandName(text: string): string | undefined {
  const typed = DOTTED.exec(text)?.[1];
  if (!typed) return undefined;
  const name = typed.toLowerCase().replace(new RegExp(`[^${WORD}:]+`, "gu"), "-");
  const trimmed = name.replace(/^[-_:]+|[-_:]+$/g, "");
  return Array.from(trimmed).slice(0, MAX_NAME_LENGTH).join("");
}
