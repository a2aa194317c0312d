/** Shows the Learning view: an agent's TimeLearn lessons, its nightly switch and its jobs. */
import * as vscode from "vscode";
import { reveal } from "../editor/documents";
import type { Services } from "../services";
import type { JobRow, Lesson, TextResult, TimeLearn } from "../protocol";
import type { Connection } from "../server/connection";
import { escapeMarkup, messageOf, oneLine, formatTime } from "../text";
import { registerCommands, showInfo, showError, setContext } from "../ui";

const VIEW = "perch.learning";
const { Checked, Unchecked } = vscode.TreeItemCheckboxState;

type Row = Partial<vscode.TreeItem> & { lesson?: Lesson };

function lessonRow(lesson: Lesson): Row {
  const { kind, text, date, origin, status, uri } = lesson;
  const waitingNote = status === "waiting" ? "waiting for you" : "";
  const about = [waitingNote, formatTime(date), origin].filter(Boolean).join(" · ");
  return {
    lesson,
    label: `${kind === "skill" ? "🧠" : "📝"} ${oneLine(text, 200)}`,
    description: about,
    tooltip: `${text}\n\n${about}`,
    contextValue: status,
    // The icon is needed because a narrow view cuts off the description.
    iconPath: waitingNote ? new vscode.ThemeIcon("bell-dot") : undefined,
    accessibilityInformation: { label: `${kind}: ${text}, ${about}` },
    command: uri
      ? { title: "Open", command: "perch.learning.open", arguments: [lesson] }
      : undefined,
  };
}

/** Puts a daily cron schedule in words, and labels any other. */
function describeSchedule(cron: string): string {
  const [, minute, hour] = /^(\d+) (\d+) \* \* \*$/.exec(cron) ?? [];
  if (!minute || !hour) return `on the cron schedule ${cron}`;
  return `at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")} every day`;
}

function jobRow({ kind, agent, schedule, nextAt, lastAt, outcome }: JobRow): Row {
  const last = lastAt
    ? `Last run: ${formatTime(lastAt)}${outcome ? `, ${outcome}` : ""}`
    : "Not run yet";
  const description = `Next run: ${formatTime(nextAt)} · ${last}`;
  const tooltip = `${kind} ${agent}, ${describeSchedule(schedule)}\n${description}`;
  return {
    label: `${kind} ${agent}`,
    description,
    tooltip,
    iconPath: new vscode.ThemeIcon("watch"),
  };
}

export async function pickAgent(server: Connection, title: string): Promise<string | undefined> {
  const { agents } = await server.request("perch/learning/list", {});
  const rows = agents.map((name) => ({ name, label: escapeMarkup(name) }));
  return (await vscode.window.showQuickPick(rows, { title }))?.name;
}

export function showLearning({ server, chats, session }: Services): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  let agent: string | undefined;
  /** The current chat's agent. The view switches to it whenever it changes. */
  let followed: string | undefined;
  const follow = () => {
    const now = session.chat?.settings?.agent;
    if (now === followed) return;
    agent = followed = now;
    changed.fire();
  };
  const list = (): Promise<TimeLearn> => server.request("perch/learning/list", { agent });

  async function rows(): Promise<Row[]> {
    const [learned, { jobs }] = await Promise.all([
      list(),
      server.supports("perch/jobs/list") ? server.request("perch/jobs/list", {}) : { jobs: [] },
    ]);
    view.description = learned.agent;
    view.message = learned.entries.length
      ? undefined
      : "Nothing learned yet. Perch reflects on a chat once it is idle, or on /learn.";
    const nightly: Row = {
      label: "Nightly",
      description: learned.nightly ? describeSchedule(learned.nightly) : "off",
      tooltip: "Nightly: merge duplicates and drop what is stale",
      checkboxState: {
        state: learned.nightly ? Checked : Unchecked,
        accessibilityInformation: { label: "Nightly consolidation" },
      },
    };
    return [nightly, ...jobs.map(jobRow), ...learned.entries.map(lessonRow)];
  }

  const view = vscode.window.createTreeView<Row>(VIEW, {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => Object.assign(new vscode.TreeItem(""), row),
      getChildren: () =>
        rows().catch((error: unknown) => {
          view.message = messageOf(error);
          return [];
        }),
    },
  });

  async function showResult(request: Promise<TextResult>): Promise<void> {
    try {
      void showInfo((await request).text);
    } finally {
      changed.fire();
    }
  }
  const setNightly = (on: boolean) =>
    showResult(server.request("perch/learning/nightly", { agent, on }));

  server.onNotification("perch/learning/update", () => changed.fire());
  return vscode.Disposable.from(
    view,
    server.onState(() => {
      if (!server.isReady) return;
      setContext("hasLearning", server.supports("perch/learning/list"));
      agent = followed = undefined;
      changed.fire();
    }),
    session.onChange(follow),
    chats.onChange(follow),
    // Another window or a nightly job may have added lessons while the view was hidden.
    view.onDidChangeVisibility(() => changed.fire()),
    view.onDidChangeCheckboxState(({ items }) =>
      setNightly(items[0]?.[1] === Checked).catch(showError),
    ),
    registerCommands({
      "perch.learning.refresh": () => changed.fire(),
      "perch.learning.open": ({ uri = "", line = 0 }: Lesson) => reveal(uri, line + 1),
      "perch.learning.undo": ({ lesson }: Row) =>
        lesson && showResult(server.request("perch/learning/undo", { id: lesson.id })),
      "perch.learning.approve": ({ lesson }: Row) =>
        lesson && showResult(server.request("perch/learning/approve", { id: lesson.id })),
      "perch.learning.nightly": async () => setNightly(!(await list()).nightly),
      "perch.learning.consolidate": () =>
        vscode.window.withProgress({ location: { viewId: VIEW } }, () =>
          showResult(server.request("perch/learning/consolidate", { agent })),
        ),
      "perch.learning.pickAgent": async () => {
        const picked = await pickAgent(server, "Show what this agent has learned");
        if (!picked) return;
        agent = picked;
        changed.fire();
        await vscode.commands.executeCommand(`${VIEW}.focus`);
      },
    }),
  );
}
