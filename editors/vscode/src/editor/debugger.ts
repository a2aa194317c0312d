/** Tells the server where the debugger is paused, and forwards its requests to the debug adapter. */
import * as vscode from "vscode";
import type { BreakpointParams, DebugRequest, DebugResponse, DebugState } from "../protocol";
import { type Connection, requestError } from "../server/connection";
import { messageOf } from "../text";
import { waitUntil } from "../ui";
import { canonicalUri } from "./documents";

const BREAKPOINT_MS = 5000;
/** VS Code's command for each request that steps. */
const STEPS: Record<string, string | undefined> = {
  next: "workbench.action.debug.stepOver",
  stepIn: "workbench.action.debug.stepInto",
  stepOut: "workbench.action.debug.stepOut",
  continue: "workbench.action.debug.continue",
};
/** The requests after which a program runs. An adapter need not send `continued` for them. */
const RESUMES = [...Object.keys(STEPS), "stepBack", "reverseContinue", "goto", "restartFrame"];

type Pause = Omit<DebugState, "status">;

/** The parts of a Debug Adapter Protocol message that are read here. */
interface Message {
  type: "request" | "response" | "event";
  command?: string;
  event?: string;
  success?: boolean;
  body?: { threadId?: number; reason?: string; allThreadsContinued?: boolean };
}

function isWithin(
  session: vscode.DebugSession | undefined,
  ancestor: vscode.DebugSession,
): boolean {
  return !!session && (session.id === ancestor.id || isWithin(session.parentSession, ancestor));
}

export class Debugger implements vscode.Disposable {
  private readonly pauses = new Map<vscode.DebugSession, Pause>();
  private readonly breakpointsSet = new vscode.EventEmitter<vscode.DebugSession>();
  /** The last state that the server was sent, as JSON. */
  private sent = "";
  private readonly listeners = vscode.Disposable.from(
    vscode.debug.registerDebugAdapterTrackerFactory("*", {
      createDebugAdapterTracker: (session) => this.track(session),
    }),
    vscode.debug.onDidChangeActiveDebugSession(() => this.publish()),
    vscode.debug.onDidTerminateDebugSession((session) => this.setPause(session)),
    vscode.debug.onDidChangeActiveStackItem((item) => {
      const pause = item && this.pauses.get(item.session);
      if (!pause || !(item instanceof vscode.DebugStackFrame)) return;
      this.setPause(item.session, { ...pause, threadId: item.threadId, frameId: item.frameId });
    }),
  );

  constructor(private readonly server: Connection) {
    server.onRequest("perch/debug/request", (request) => this.forward(request));
    server.onRequest("perch/debug/breakpoint", (params) => this.setBreakpoint(params));
    server.onState(() => {
      this.sent = "";
      this.publish();
    });
  }

  /** The active session, or its paused child: the JavaScript debugger runs a program in one. */
  private get session(): vscode.DebugSession | undefined {
    const active = vscode.debug.activeDebugSession;
    if (!active || this.pauses.has(active)) return active;
    return [...this.pauses.keys()].findLast((one) => isWithin(one, active)) ?? active;
  }

  private track(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    /** The pause that a step has left, to go back to if the adapter refuses the step. */
    let left: Pause | undefined;
    return {
      onWillReceiveMessage: ({ type, command = "" }: Message) => {
        if (type !== "request" || !RESUMES.includes(command)) return;
        left = this.pauses.get(session);
        this.setPause(session);
      },
      onDidSendMessage: ({ type, command = "", event, success, body = {} }: Message) => {
        if (event === "stopped") {
          this.setPause(session);
          this.setPause(session, { threadId: body.threadId, reason: body.reason });
        } else if (event === "continued") {
          const isPausedThread = body.threadId === this.pauses.get(session)?.threadId;
          if (isPausedThread || body.allThreadsContinued !== false) this.setPause(session);
        } else if (type === "response" && command === "setBreakpoints") {
          this.breakpointsSet.fire(session);
        } else if (type === "response" && RESUMES.includes(command) && !success) {
          this.setPause(session, left);
        }
      },
    };
  }

  private setPause(session: vscode.DebugSession, pause?: Pause): void {
    if (pause) this.pauses.set(session, pause);
    else this.pauses.delete(session);
    this.publish();
  }

  private publish(): void {
    const { session } = this;
    const pause = session && this.pauses.get(session);
    const state: DebugState = { status: pause ? "paused" : session ? "running" : "none", ...pause };
    const json = JSON.stringify(state);
    if (json === this.sent || !this.server.supports("perch/debug/changed")) return;
    this.sent = json;
    this.server.notify("perch/debug/changed", state);
  }

  private async forward({ command, arguments: args }: DebugRequest): Promise<DebugResponse> {
    const { session } = this;
    if (!session) throw requestError("No debug session is running.");
    const focused = vscode.debug.activeStackItem;
    const step =
      focused?.session === session && focused.threadId === args.threadId && STEPS[command];
    try {
      if (!step)
        return { body: (await session.customRequest(command, args)) as DebugResponse["body"] };
      // After a custom request, VS Code's views stay paused unless the adapter sends `continued`.
      await vscode.commands.executeCommand(step);
      return {};
    } catch (error) {
      throw requestError(messageOf(error));
    }
  }

  private async setBreakpoint({ uri, line, on }: BreakpointParams): Promise<null> {
    const present = vscode.debug.breakpoints.filter(
      (one) =>
        one instanceof vscode.SourceBreakpoint &&
        String(one.location.uri) === canonicalUri(uri) &&
        one.location.range.start.line === line,
    );
    if (on ? present.some(({ enabled }) => enabled) : !present.length) return null;
    if (present.length) vscode.debug.removeBreakpoints(present);
    const location = new vscode.Location(vscode.Uri.parse(uri), new vscode.Position(line, 0));
    if (on) vscode.debug.addBreakpoints([new vscode.SourceBreakpoint(location)]);
    // Wait for this session's own adapter to have it, or a `continue` could run past it.
    const { session } = this;
    let isSet = !session;
    const listener = this.breakpointsSet.event((one) => (isSet ||= one === session));
    await waitUntil(this.breakpointsSet.event, () => isSet, BREAKPOINT_MS);
    listener.dispose();
    return null;
  }

  dispose(): void {
    this.listeners.dispose();
  }
}
