/** Reads the settings to send to the server. It trusts a folder's settings less than the user's. */
import * as vscode from "vscode";

type Scope = "globalValue" | "workspaceValue" | "workspaceFolderValue";

function read(...scopes: Scope[]): Record<string, unknown> {
  const folder = vscode.workspace.workspaceFolders?.[0];
  const perch = vscode.workspace.getConfiguration("perch", folder);
  const found: Record<string, unknown> = {};
  for (const scope of scopes) {
    const [table, model] = ["settings", "model"].map((key) => perch.inspect(key)?.[scope]);
    Object.assign(found, typeof table === "object" ? table : {}, model ? { model } : {});
  }
  return found;
}

export const userSettings = () => read("globalValue");
export const folderSettings = () => read("workspaceValue", "workspaceFolderValue");
