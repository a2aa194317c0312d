/** Renders the pages shown when the chat is empty or can't be opened. */
import type { ComponentChildren } from "preact";
import type { PANEL_COMMANDS, View } from "../messages";
import { act } from "./host";
import { Markdown } from "./Markdown";
import { Button, Icon } from "./widgets";

interface CommandProps {
  name: (typeof PANEL_COMMANDS)[number];
  variant?: "primary" | "secondary" | "link";
  children: ComponentChildren;
}

function Command({ name, variant = "secondary", children }: CommandProps) {
  return (
    <Button variant={variant} onClick={() => act("command", name)}>
      {children}
    </Button>
  );
}

function Page({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="welcome">
      <svg viewBox="0 0 24 24" aria-hidden>
        <path d="M3 16.5 12 7.2V6.8a3.6 3.6 0 0 1 7-1.2L22 7l-2.8 1.3v1.2a7 7 0 0 1-7 7Z" />
        <path d="M14.5 10.5a4.5 4.5 0 0 1-4.5 3.2M11 16.5V21m4-5v5M4 21h17M16 6.6v.1" />
      </svg>
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function lacksModel({ models }: View): boolean {
  return models !== null && !models.current;
}

export function NoModel() {
  return (
    <Page title="Perch needs a model">
      <p>Use a provider's key, or a model on this machine. The demo needs neither.</p>
      <Command name="perch.setup.key" variant="primary">
        Enter a key
      </Command>
      <Command name="perch.setup.local">Set up a local model</Command>
      <Command name="perch.setup.demo">Start the demo</Command>
    </Page>
  );
}

export function Welcome({ view }: { view: View }) {
  const { hasFolder, inDemo } = view;
  if (inDemo) {
    return (
      <Page title="The demo">
        <p>This scratch project has one bug. Send any message, and Perch plans the fix.</p>
      </Page>
    );
  }
  if (lacksModel(view)) return <NoModel />;
  if (view.inWorktree) {
    return (
      <Page title="A chat in a worktree">
        <p>
          Your first message gives it a copy of your files as they are then. Yours don't change
          until you press Apply.
        </p>
      </Page>
    );
  }
  if (!hasFolder) {
    return (
      <Page title="Open a folder">
        <p>Perch reads and changes only the files of the folders that you open.</p>
        <Command name="vscode.openFolder" variant="primary">
          Open a folder
        </Command>
        <Command name="perch.setup.demo">Start the demo</Command>
      </Page>
    );
  }
  return (
    <Page title="Perch">
      <p>
        Ask a question, or describe a change. Edits land in your buffers, saved or not, and undo
        reverts them.
      </p>
      <Command name="perch.chat.history" variant="link">
        All chats
      </Command>
      <Command name="perch.chat.newInWorktree" variant="link">
        New chat in a worktree
      </Command>
    </Page>
  );
}

function Reason({ view: { server, problem } }: { view: View }) {
  switch (server.kind) {
    case "untrusted":
      return (
        <Page title="This folder is not trusted">
          <p>Perch runs a project's commands, so it starts only once you trust the folder.</p>
          <Command name="workbench.trust.manage" variant="primary">
            Manage Workspace Trust
          </Command>
        </Page>
      );
    case "missing":
      return (
        <Page title="Install Perch's server">
          <p>
            It comes with this extension, and goes into the extension's own storage. Perch downloads
            the Python and the packages that it needs.
          </p>
          <Command name="perch.server.install" variant="primary">
            Install
          </Command>
          <Command name="perch.setup.settings" variant="link">
            I have it: set its path
          </Command>
        </Page>
      );
    case "starting":
    case "installing":
      return (
        <Page title={server.kind === "starting" ? "Starting" : "Installing the server"}>
          <p role="status">
            <Icon name="loading" spin /> {"text" in server && server.text}
          </p>
        </Page>
      );
    case "failed":
      return (
        <Page title="The server is not running">
          <div role="alert">
            <Markdown text={server.text} />
          </div>
          <Command name="perch.server.restart" variant="primary">
            Try again
          </Command>
          <Command name="perch.server.install">Install the server</Command>
          <Command name="perch.setup.settings" variant="link">
            Settings
          </Command>
          <Command name="perch.server.log" variant="link">
            Show the log
          </Command>
        </Page>
      );
    case "ready":
      return (
        <Page title="The chat didn't open">
          <p role="alert">{problem}</p>
          <Command name="perch.chat.retry" variant="primary">
            Try again
          </Command>
          <Command name="perch.chat.new">Start a new chat</Command>
        </Page>
      );
  }
}

export function Unavailable({ view, error }: { view: View; error?: string }) {
  return (
    <div class="scroller">
      <Reason view={view} />
      {error && (
        <div class="failure" role="alert">
          {error}
        </div>
      )}
    </div>
  );
}
