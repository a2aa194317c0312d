/** Finds the file that a reply names, in the chat's worktree or in the workspace. */
import * as path from "node:path";
import * as vscode from "vscode";
import { demoProject } from "../server/client";
import type { Services } from "../services";
import type { Chat } from "./chats";

const DEPENDENCIES = "**/{node_modules,.venv,.git}/**";

async function fromRoot(root: vscode.Uri, name: string): Promise<string | undefined> {
  const file = path.resolve(root.fsPath, name);
  // Skip other network shares: on Windows, even a stat sends credentials to their host.
  const [fileRoot, own] = [file, root.fsPath].map((one) => path.parse(one).root);
  if (/^[\\/]{2}/.test(file) && fileRoot !== own) return undefined;
  const uri = vscode.Uri.file(file);
  return (await vscode.workspace.fs.stat(uri).then(Boolean, () => false)) ? String(uri) : undefined;
}

/** Returns the files that the chat has read or changed, and whose paths end with `name`. */
function usedBy(chat: Chat | undefined, name: string): string[] {
  const uris = [...(chat?.items.values() ?? [])].flatMap((item) =>
    item.kind === "toolCall" && item.status === "done" ? (item.uri ?? []) : [],
  );
  return [...new Set(uris)].filter((uri) => vscode.Uri.parse(uri).path.endsWith(`/${name}`));
}

async function inSubfolders(roots: vscode.Uri[], name: string): Promise<string[]> {
  if (/[*?[\]{}\\]|^\/|\.\./.test(name)) return [];
  const search = (root: vscode.Uri) =>
    vscode.workspace.findFiles(new vscode.RelativePattern(root, `**/${name}`), DEPENDENCIES, 2);
  return (await Promise.all(roots.map(search))).flat().map(String);
}

/** Returns the file's URI, or null if no file or several have that name. */
export async function locate({ server, session }: Services, name: string, hasLine: boolean) {
  const { chat } = session;
  const own = chat?.worktree ? [vscode.Uri.parse(chat.worktree)] : undefined;
  const folders = vscode.workspace.workspaceFolders?.map((folder) => folder.uri) ?? [];
  const roots = own ?? (server.demo ? [demoProject(server.demo)] : folders);
  for (const root of roots) {
    const uri = await fromRoot(root, name);
    if (uri) return uri;
  }
  let found = usedBy(chat, name);
  // Without a line, most names are code such as `os.path`, which isn't worth a search.
  if (!found.length && hasLine) found = await inSubfolders(roots, name);
  return found.length === 1 ? (found[0] ?? null) : null;
}
