/** Forwards the server's questions about code to the editor's other language servers. */
import * as vscode from "vscode";
import type { AtPosition, Locations } from "../protocol";
import { type Connection, requestError } from "../server/connection";
import { messageOf } from "../text";
import { loadDocument, toWire } from "./documents";

/** The public API lists only text edits. In this private list, type 1 is a file operation. */
type Rename = vscode.WorkspaceEdit & { _allEntries?: () => { _type: number }[] };

async function query<T>(
  command: string,
  at: AtPosition,
  ...more: unknown[]
): Promise<T | undefined> {
  const document = await loadDocument(at.uri);
  if (!document) throw requestError("The editor can't open that file.");
  const position = new vscode.Position(at.position.line, at.position.character);
  try {
    return await vscode.commands.executeCommand<T>(command, document.uri, position, ...more);
  } catch (error) {
    throw requestError(messageOf(error));
  }
}

async function locate(command: string, at: AtPosition): Promise<Locations> {
  const found = await query<(vscode.Location | vscode.LocationLink)[]>(command, at);
  // VS Code returns an empty list both when there is no server and when it finds nothing.
  if (!found?.length) throw requestError("No language server in the editor found any.");
  const locations = found.map((one) =>
    "targetUri" in one
      ? { uri: String(one.targetUri), range: toWire(one.targetSelectionRange ?? one.targetRange) }
      : { uri: String(one.uri), range: toWire(one.range) },
  );
  return { locations };
}

export function serveNavigation(server: Connection): void {
  server.onRequest("perch/editor/definition", (at) =>
    locate("vscode.executeDefinitionProvider", at),
  );
  server.onRequest("perch/editor/references", (at) =>
    locate("vscode.executeReferenceProvider", at),
  );
  server.onRequest("perch/editor/hover", async (at) => {
    const hovers = (await query<vscode.Hover[]>("vscode.executeHoverProvider", at)) ?? [];
    const parts = hovers.flatMap(({ contents }) => contents as vscode.MarkdownString[]);
    return { text: parts.map(({ value }) => value.trim()).join("\n\n") || undefined };
  });
  server.onRequest("perch/editor/symbols", async (params) => {
    const found = await vscode.commands.executeCommand<vscode.SymbolInformation[]>(
      "vscode.executeWorkspaceSymbolProvider",
      params.query,
    );
    const symbols = found
      .filter(({ location }) => location.uri.scheme === "file")
      .map(({ name, kind, containerName, location }) => ({
        uri: String(location.uri),
        range: toWire(location.range),
        name,
        kind: kind + 1, // LSP counts from 1
        container: containerName || undefined,
      }));
    return { symbols };
  });
  server.onRequest("perch/editor/rename", async (at) => {
    const edit = await query<Rename>("vscode.executeDocumentRenameProvider", at, at.newName);
    if (edit?._allEntries?.().some((entry) => entry._type === 1)) {
      throw requestError("That rename would also move files.");
    }
    if (!edit?.size) throw requestError("No language server in the editor can rename that.");
    const edits = edit
      .entries()
      .flatMap(([uri, changes]) =>
        changes.map(({ range, newText }) => ({ uri: String(uri), range: toWire(range), newText })),
      );
    return { edits };
  });
}
