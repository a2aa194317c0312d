/** Starts and restarts the server, and offers typed requests and handlers that survive restarts. */
import * as vscode from "vscode";
import { ErrorCodes, type Middleware, ResponseError } from "vscode-languageclient/node";
import type { ServerState } from "../messages";
import type { Methods } from "../protocol";
import { messageOf } from "../text";
import { setContext, waitUntil } from "../ui";
import { Client } from "./client";
import { fenced } from "./processes";
import type { Program } from "./program";
import { folderSettings, userSettings } from "./settings";

type Params<M extends keyof Methods> = Methods[M]["params"];
type Result<M extends keyof Methods> = Methods[M]["result"];

const MAX_CRASHES = 3;
const CRASH_WINDOW_MS = 60_000;
const START_MS = 60_000;
const CONNECTION_LOST: number = ErrorCodes.PendingResponseRejected;

/** Returns an error for a request's handler to throw. Its message reaches the server unchanged. */
export function requestError(message: string): ResponseError {
  return new ResponseError(ErrorCodes.InvalidRequest, message);
}

export class Connection implements vscode.Disposable {
  state: ServerState = { kind: "starting" };
  /** The demo's folder, while the demo is running. */
  demo?: string;
  readonly middleware: Middleware = {};
  readonly log = vscode.window.createOutputChannel("Perch", { log: true });
  private readonly changed = new vscode.EventEmitter<ServerState>();
  readonly onState = this.changed.event;
  private readonly handlers = new Map<string, (client: Client) => void>();
  private client?: Client;
  /** The value of `perch.path` at the last start. */
  private path?: string;
  private crashes: number[] = [];
  private queue = Promise.resolve();
  private readonly listeners = [
    vscode.workspace.onDidGrantWorkspaceTrust(() => this.restart()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (this.program.configured !== this.path) void this.restart();
      else if (event.affectsConfiguration("perch") && this.isReady && !this.demo) {
        const settings = { perch: userSettings(), perchFolder: folderSettings() };
        void this.client?.sendNotification("workspace/didChangeConfiguration", { settings });
      }
    }),
  ];

  constructor(private readonly program: Program) {}

  get isReady(): boolean {
    return this.state.kind === "ready";
  }

  supports(method: keyof Methods): boolean {
    return this.isReady && (this.client?.serverCapabilities.features ?? []).includes(method);
  }

  async request<M extends keyof Methods>(method: M, params: Params<M>): Promise<Result<M>> {
    return this.send(method, params);
  }

  async execute<M extends keyof Methods>(command: M, argument: Params<M>): Promise<Result<M>> {
    return this.send("workspace/executeCommand", { command, arguments: [argument] });
  }

  /** Sends a notification, if the server is running. */
  notify(method: string, params: object): void {
    if (this.isReady) this.client?.sendNotification(method, params).catch(() => undefined);
  }

  private async send<T>(method: string, params: unknown): Promise<T> {
    const client = await this.running();
    return client.sendRequest<T>(method, params).catch((error: unknown) => {
      if (!(error instanceof ResponseError && error.code === CONNECTION_LOST)) throw error;
      // A deliberate restart, as for the demo, is no error. A list is safe to request again.
      if (client !== this.client && method.endsWith("/list")) return this.send<T>(method, params);
      throw new Error("The server stopped before it answered. Try again.");
    });
  }

  /** Returns the client, after waiting for the server if it is starting. */
  async running(): Promise<Client> {
    const hasSettled = () => this.state.kind !== "starting";
    if (!hasSettled()) await waitUntil(this.onState, hasSettled, START_MS);
    if (this.client && this.isReady) return this.client;
    throw new Error("The server is not running. Open Perch's chat to see why.");
  }

  onNotification<M extends keyof Methods>(method: M, handle: (params: Params<M>) => void): void {
    this.handlers.set(method, (client) => client.onNotification(method, handle));
  }

  onRequest<M extends keyof Methods>(method: M, handle: (params: Params<M>) => Promise<Result<M>>) {
    this.handlers.set(method, (client) => client.onRequest(method, handle));
  }

  /** Stops the server, runs `whileStopped`, and starts it again. Restarts run one at a time. */
  restart(whileStopped?: () => Promise<void> | void): Promise<void> {
    return (this.queue = this.queue.then(async () => {
      try {
        this.path = this.program.configured;
        this.setState({ kind: "starting" });
        await this.stop();
        await whileStopped?.();
        await this.start();
      } catch (error) {
        this.log.error(messageOf(error));
        this.setState({ kind: "failed", text: messageOf(error) });
      }
    }));
  }

  setState(state: ServerState): void {
    this.state = state;
    setContext("hasServer", this.isReady);
    this.changed.fire(state);
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.end();
  }

  private async start(): Promise<void> {
    const program = vscode.workspace.isTrusted && this.program.find();
    if (!program) {
      this.setState({ kind: vscode.workspace.isTrusted ? "missing" : "untrusted" });
      return;
    }
    this.setState({ kind: "starting" });
    const client: Client = new Client({
      program,
      demo: this.demo,
      features: [...this.handlers.keys()],
      middleware: this.middleware,
      log: this.log,
      onClosed: () => {
        if (client === this.client && this.isReady) this.handleCrash(client);
      },
    });
    for (const register of this.handlers.values()) register(client);
    this.client = client;
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error("It didn't answer for a minute.")), START_MS);
    });
    try {
      await Promise.race([client.start(), timeout]);
      if (!client.serverCapabilities.version) throw new Error("It is not Perch's server.");
    } catch (error) {
      await this.stop();
      const why = client.stderrTail() || messageOf(error);
      throw new Error(`\`${program}\` didn't start.\n${fenced(why)}`, { cause: error });
    } finally {
      clearTimeout(timer);
    }
    this.setState({ kind: "ready" });
  }

  private handleCrash(client: Client): void {
    const now = Date.now();
    this.crashes = [...this.crashes.filter((time) => now - time < CRASH_WINDOW_MS), now];
    const givesUp = this.crashes.length >= MAX_CRASHES;
    void this.restart(() => {
      if (!givesUp) return;
      this.crashes = [];
      throw new Error(`The server keeps stopping.\n${fenced(client.stderrTail())}`);
    });
    const message = givesUp
      ? "Perch's server keeps stopping, so it was not started again."
      : "Perch's server stopped unexpectedly, which ends any turn. It is starting again.";
    void vscode.window.showWarningMessage(message, "Show the Log").then((shows) => {
      if (shows) this.log.show();
    });
  }

  dispose(): void {
    vscode.Disposable.from(...this.listeners, this.changed, this.log).dispose();
  }
}
