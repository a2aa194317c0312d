/** Answers `perch/editor/imports` for TypeScript and JavaScript, through `typescriptPlugin.ts`. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import { type Connection, requestError } from "../server/connection";
import { closingNewTabs, openInBackground } from "./tabs";

const EXTENSIONS = ["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"];
/** How long a project may take to load. The server waits ten seconds. */
const DEADLINE_MS = 8000;
const RETRY_MS = 200;
const CLAIM_MS = 30_000;

interface Place {
  line: number;
  offset: number;
}

interface FileEdits {
  fileName: string;
  textChanges: { start: Place; end: Place; newText: string }[];
}

/** Returns the file itself if it is a script, or else a script in that folder. */
async function scriptAt(uri: vscode.Uri): Promise<vscode.Uri | undefined> {
  const { type } = await vscode.workspace.fs.stat(uri);
  if (type === vscode.FileType.Directory) {
    const scripts = new vscode.RelativePattern(uri, `**/*.{${EXTENSIONS.join()}}`);
    return (await vscode.workspace.findFiles(scripts, "**/node_modules/**", 1))[0];
  }
  return EXTENSIONS.some((extension) => uri.path.endsWith(`.${extension}`)) ? uri : undefined;
}

async function ask(from: vscode.Uri, to: vscode.Uri): Promise<FileEdits[]> {
  const paths = { oldFilePath: from.fsPath, newFilePath: to.fsPath };
  const deadline = Date.now() + DEADLINE_MS;
  while (Date.now() < deadline) {
    const reply = await vscode.commands
      .executeCommand<{ body?: FileEdits[] } | undefined>(
        "typescript.tsserverRequest",
        "_perch:getEditsForFileRename",
        paths,
      )
      .then(undefined, () => undefined);
    if (reply?.body) return reply.body;
    await pause(RETRY_MS);
  }
  throw requestError("TypeScript's server didn't answer. It may still be loading the project.");
}

let moved: string[] = [];

async function tellPlugin(destinations: string[]): Promise<void> {
  moved = destinations;
  await vscode.commands
    .executeCommand("_typescript.configurePlugin", "perch-typescript-plugin", { moved })
    .then(undefined, () => undefined);
}

/** Keeps VS Code from offering to update the imports after this move. */
export async function claimMove(oldUri: string, newUri: string): Promise<void> {
  if (!(await scriptAt(vscode.Uri.parse(oldUri)).catch(() => undefined))) return;
  const { fsPath } = vscode.Uri.parse(newUri);
  setTimeout(() => void tellPlugin(moved.toSpliced(moved.indexOf(fsPath), 1)), CLAIM_MS);
  await tellPlugin([...moved, fsPath]);
}

export function serveImports(server: Connection): void {
  server.onRequest("perch/editor/imports", async ({ oldUri, newUri }) => {
    const [from, to] = [vscode.Uri.parse(oldUri), vscode.Uri.parse(newUri)];
    const hasServer = vscode.extensions.getExtension("vscode.typescript-language-features");
    const script = hasServer && (await scriptAt(from));
    if (!script) return { edits: [] };
    const files = await closingNewTabs([script], async () => {
      await vscode.workspace.openTextDocument(script);
      await openInBackground(script);
      return ask(from, to);
    });
    const at = ({ line, offset }: Place) => ({ line: line - 1, character: offset - 1 });
    const edits = files.flatMap(({ fileName, textChanges }) =>
      textChanges.map(({ start, end, newText }) => ({
        uri: String(vscode.Uri.file(fileName)),
        range: { start: at(start), end: at(end) },
        newText,
      })),
    );
    return { edits };
  });
}
