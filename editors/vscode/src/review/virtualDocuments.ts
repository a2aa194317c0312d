/** Provides read-only virtual documents, such as one side of a diff. */
import * as vscode from "vscode";
import { isNotebook } from "../editor/cells";

type Source = (uri: vscode.Uri) => Promise<string> | string;

export class VirtualDocuments implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly registration: vscode.Disposable;

  constructor(
    private readonly scheme: string,
    readonly provideTextDocumentContent: Source,
  ) {
    this.registration = vscode.workspace.registerTextDocumentContentProvider(scheme, this);
  }

  /** Returns a file's virtual URI. It keeps the path, so that VS Code detects the language. */
  uri(file: string, query = ""): vscode.Uri {
    const real = vscode.Uri.parse(file);
    // Under its own name, the text of a notebook's cells would be opened as a notebook.
    const path = isNotebook(real.path) ? `${real.path}.py` : real.path;
    return real.with({ scheme: this.scheme, path, query });
  }

  refresh(): void {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === this.scheme) this.changed.fire(uri);
    }
  }

  /** Closes the tabs of obsolete documents and of their diffs, unless they have unsaved changes. */
  closeObsolete(isObsolete: (uri: vscode.Uri) => boolean): void {
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const obsolete = tabs.filter(({ input, isDirty }) => {
      const left = input instanceof vscode.TabInputTextDiff && input.original;
      const uri = input instanceof vscode.TabInputText ? input.uri : left;
      return uri && uri.scheme === this.scheme && !isDirty && isObsolete(uri);
    });
    if (obsolete.length)
      vscode.window.tabGroups.close(obsolete, true).then(undefined, () => undefined);
  }

  dispose(): void {
    this.registration.dispose();
  }
}

/** Returns the URI of the real file behind a virtual document. */
export function fileOf(uri: vscode.Uri): string {
  const path = uri.scheme === "file" ? uri.path : uri.path.replace(/(?<=\.ipynb)\.py$/i, "");
  return String(uri.with({ scheme: "file", path, query: "", fragment: "" }));
}
