/** Forwards definition, references and rename requests to the editor's other language servers. */
import * as vscode from "vscode";
import { ErrorCodes, ResponseError } from "vscode-languageclient/node";
import type { AtPosition, Locations } from "../protocol";
import type { Connection } from "../server/connection";
import { messageOf } from "../text";
import { loadDocument, toWire } from "./documents";

/** The public API lists only text edits. In this private list, type 1 is a file operation. */
type Rename = vscode.WorkspaceEdit & { _allEntries?: () => { _type: number }[] };

function requestError(message: string): ResponseError {
  return new ResponseError(ErrorCodes.InvalidRequest, message);
}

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
