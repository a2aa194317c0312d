/** Opens files in background tabs, since many language servers know only files that have a tab. */
import * as vscode from "vscode";

function tabsOf(uri: vscode.Uri): vscode.Tab[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter(
    ({ input }) => input instanceof vscode.TabInputText && String(input.uri) === String(uri),
  );
}

export async function openInBackground(uri: vscode.Uri): Promise<void> {
  if (tabsOf(uri).length) return;
  const options = { background: true, preview: false, preserveFocus: true };
  await vscode.commands.executeCommand("vscode.open", uri, options);
}

/** Runs `work`, and closes the tabs that these files got meanwhile, unless the user is in one. */
export async function closingNewTabs<T>(uris: vscode.Uri[], work: () => Promise<T>): Promise<T> {
  const closed = uris.filter((uri) => !tabsOf(uri).length);
  const hadTab = vscode.window.tabGroups.activeTabGroup.activeTab !== undefined;
  try {
    return await work();
  } finally {
    const unused = closed
      .flatMap(tabsOf)
      .filter((tab) => !tab.isDirty && !(hadTab && tab.isActive));
    if (unused.length) await vscode.window.tabGroups.close(unused, true);
  }
}
