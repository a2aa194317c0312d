/** Handles the server's requests to edit, save and reload documents. */
import * as vscode from "vscode";
import {
  type ApplyWorkspaceEditParams,
  RenameFile,
  TextDocumentEdit,
} from "vscode-languageclient/node";
import type { Connection } from "../server/connection";
import { digest, applyEdits, loadDocument, readFromDisk, findDocument } from "./documents";
import { claimMove } from "./imports";
import { editNotebook, findNotebook, reloadNotebook, textOf } from "./notebooks";
import { editOnDisk, waitForReload, saveWithoutFormatting, shouldEditOnDisk } from "./saving";

type Edit = ApplyWorkspaceEditParams & { perch?: { expected?: Record<string, string> } };

const REFUSAL = { applied: false, failureReason: "its text is not what Perch read" };

export function serveBuffers(server: Connection): void {
  server.middleware.workspace = {
    async handleApplyEdit(params: Edit, next) {
      const changes = params.edit.documentChanges ?? [];
      const isNew = changes.some((one) => "kind" in one);
      const digests = Object.entries(params.perch?.expected ?? {});
      // Compare the text's hash: VS Code doesn't check the version of a file that wasn't open.
      for (const [uri, expected] of digests) {
        const notebook = findNotebook(uri);
        if (notebook) {
          if (digest(textOf(notebook)) !== expected) return REFUSAL;
          const edits = changes.flatMap((one) => (TextDocumentEdit.is(one) ? one.edits : []));
          return {
            applied: await editNotebook(
              notebook,
              edits.filter((one) => "newText" in one),
            ),
          };
        }
        const document = isNew ? findDocument(uri) : await loadDocument(uri);
        if (!document) continue;
        const isChanged = () => digest(document.getText()) !== expected;
        if (isChanged()) return REFUSAL;
        const [only] = changes;
        if (changes.length > 1 || !TextDocumentEdit.is(only) || !shouldEditOnDisk(document))
          continue;
        const edits = only.edits.filter((one) => "newText" in one);
        if (await editOnDisk(document, applyEdits(document.getText(), edits)))
          return { applied: true };
        if (isChanged()) return REFUSAL;
      }
      for (const one of changes) if (RenameFile.is(one)) await claimMove(one.oldUri, one.newUri);
      // VS Code gives no reason for a refusal. If a version changed, the reason is new text.
      const versions = () => digests.map(([uri]) => findDocument(uri)?.version).join();
      const before = versions();
      const result = await next(annotated(params), new vscode.CancellationTokenSource().token);
      return "applied" in result && !result.applied && versions() !== before ? REFUSAL : result;
    },
  };
  server.onRequest("perch/editor/save", async ({ uris }) => {
    const saved = [];
    for (const uri of uris) {
      const [notebook, document] = [findNotebook(uri), findDocument(uri)];
      const saving = notebook?.save() ?? (document && saveWithoutFormatting(document));
      if (await saving) saved.push(uri);
    }
    return { saved };
  });
  server.onRequest("perch/editor/reload", async ({ uris }) => {
    await Promise.all(uris.map(reload));
    return null;
  });
}

/**
 * Labels each text edit, so that VS Code refuses it if the user has typed meanwhile. Unlabelled
 * edits to the active editor are first minimized in a worker, which loses their version check.
 */
function annotated(params: Edit): Edit {
  const documentChanges = params.edit.documentChanges?.map((change) =>
    TextDocumentEdit.is(change)
      ? { ...change, edits: change.edits.map((edit) => ({ ...edit, annotationId: "perch" })) }
      : change,
  );
  const changeAnnotations = { perch: { label: "Perch" } };
  return { ...params, edit: { ...params.edit, documentChanges, changeAnnotations } };
}

async function reload(uri: string): Promise<void> {
  const notebook = findNotebook(uri);
  if (notebook) return reloadNotebook(notebook);
  const document = findDocument(uri);
  if (!document) return;
  const { version } = document;
  const text = await readFromDisk(uri);
  if (text !== undefined && text !== document.getText()) await waitForReload(document, version);
}
