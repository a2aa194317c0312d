/** Shows the Traces view: a tree of runs and their steps. Selecting a step opens its text. */
import * as vscode from "vscode";
import type { Chats } from "../chat/chats";
import type { ReplayStep, TraceRow } from "../protocol";
import { VirtualDocuments } from "../review/virtualDocuments";
import type { Connection } from "../server/connection";
import { messageOf, formatCost, oneLine, formatTime } from "../text";
import { registerCommands, setContext } from "../ui";

const ICONS: Record<string, string | undefined> = {
  turn: "comment-discussion",
  subagent: "organization",
  review: "law",
  reflection: "mortar-board",
  consolidation: "combine",
  sandbox: "beaker",
} satisfies Record<TraceRow["kind"], string>;

type Row = Partial<vscode.TreeItem> & { trace?: string };

const cost = (dollars?: number) => (dollars === undefined ? [] : [formatCost(dollars)]);
const describeStep = (step: ReplayStep) =>
  [step.kind, `${step.seconds.toFixed(1)} s`, ...cost(step.costUsd)].join(" · ");

function traceRow({ id, kind, date, title, costUsd }: TraceRow): Row {
  return {
    id,
    trace: id,
    label: oneLine(title),
    description: [kind, formatTime(date), ...cost(costUsd)].join(" · "),
    tooltip: title,
    iconPath: new vscode.ThemeIcon(ICONS[kind] ?? "circle-outline"),
    collapsibleState: vscode.TreeItemCollapsibleState.Collapsed,
  };
}

export function showTraces(server: Connection, chats: Chats): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  const stepsOf = async (id: string) => (await server.request("perch/traces/show", { id })).steps;
  const pages = new VirtualDocuments("perch-trace", async ({ query }) => {
    const [id, index] = JSON.parse(query) as [string, number];
    const steps = await stepsOf(id);
    const step = steps[index];
    if (!step) return "This step is gone.";
    return `Step ${index + 1} of ${steps.length}: ${step.title}\n${describeStep(step)}\n\n${step.text}`;
  });

  async function rows(parent?: Row): Promise<Row[]> {
    const id = parent?.trace;
    if (id === undefined) {
      const { traces } = await server.request("perch/traces/list", {});
      view.message = traces.length ? undefined : "No runs in this folder yet.";
      return traces.map(traceRow);
    }
    return (await stepsOf(id)).map((step, index) => {
      const page = pages.uri(`file:///Step ${index + 1}.txt`, JSON.stringify([id, index]));
      return {
        id: `${id}/${index}`,
        label: `${index + 1}. ${oneLine(step.title)}`,
        description: describeStep(step),
        tooltip: step.title,
        resourceUri: page,
        iconPath: new vscode.ThemeIcon("debug-stackframe-dot"),
      };
    });
  }

  const view = vscode.window.createTreeView<Row>("perch.traces", {
    showCollapseAll: true,
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => Object.assign(new vscode.TreeItem(""), row),
      getChildren: (parent) =>
        rows(parent).catch((error: unknown) => {
          view.message = messageOf(error);
          return [];
        }),
    },
  });

  return vscode.Disposable.from(
    view,
    pages,
    registerCommands({ "perch.traces.refresh": () => changed.fire() }),
    view.onDidChangeSelection(async ({ selection: [row] }) => {
      const options = { preview: true, preserveFocus: true };
      if (row?.resourceUri) await vscode.window.showTextDocument(row.resourceUri, options);
    }),
    view.onDidChangeVisibility(() => changed.fire()),
    chats.onChange(({ ended }) => {
      if (ended) changed.fire();
    }),
    server.onState(() => {
      if (!server.isReady) return;
      setContext("hasTraces", server.supports("perch/traces/list"));
      changed.fire();
    }),
  );
}
