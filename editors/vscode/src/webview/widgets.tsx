/** Defines the small components that the whole panel uses. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { capitalize } from "../text";
import { act } from "./host";

export const IS_MAC = navigator.userAgent.includes("Mac");

export function Icon(props: { name: string; spin?: boolean; tone?: string; label?: string }) {
  const { name, spin, tone = "", label } = props;
  const about = label ? { role: "img" as const, "aria-label": label, title: label } : {};
  const spins = spin ? "spin" : "";
  return <i class={`codicon codicon-${name} ${spins} ${tone}`} aria-hidden={!label} {...about} />;
}

interface ButtonProps {
  variant?: "primary" | "secondary" | "link" | "quiet";
  icon?: string;
  /** The accessible name, for a button whose text is missing or too short. */
  label?: string;
  hint?: string;
  disabled?: boolean;
  onClick: () => void;
  children?: ComponentChildren;
}

export function Button(props: ButtonProps) {
  const { variant = "quiet", icon, label, hint, disabled, children } = props;
  const onClick = () => props.onClick(); // don't pass the event as an optional argument
  return (
    <button
      type="button"
      class={variant}
      aria-label={label}
      title={hint ?? label}
      {...{ disabled, onClick }}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

/** Renders the server's plain text, with the parts between backticks as code. */
export function InlineText({ text }: { text: string }) {
  const parts = text.split(/`([^`\n]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code class="inline">{part}</code> : part))}</>;
}

export function Copy({ text, label }: { text: string; label: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => {
    act("copy", text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return <Button icon={isCopied ? "check" : "copy"} label={label} onClick={copy} />;
}

interface CollapsibleProps {
  head: ComponentChildren;
  /** Controls beside the header. */
  aside?: ComponentChildren;
  /** Shown whether it is expanded or not. */
  note?: ComponentChildren;
  /** Whether it is expanded, until the user toggles it. */
  startsOpen?: boolean;
  /** Rendered only while expanded. Without a body it can't be expanded. */
  body?: (() => ComponentChildren) | false;
  kind: string;
}

export function Collapsible(props: CollapsibleProps) {
  const { head, aside, note, startsOpen = false, body, kind } = props;
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? startsOpen;
  return (
    <div class={`fold ${kind}`}>
      <div class="bar">
        {body ? (
          <button type="button" class="head" aria-expanded={isOpen} onClick={() => choose(!isOpen)}>
            {head}
            <Icon name={isOpen ? "chevron-down" : "chevron-right"} tone="dim" />
          </button>
        ) : (
          <div class="head">{head}</div>
        )}
        {aside}
      </div>
      {note}
      {body && isOpen && <div class="body">{body()}</div>}
    </div>
  );
}

const STATUS_ICONS: Record<string, [icon: string, tone: string] | undefined> = {
  queued: ["circle-large-outline", "dim"],
  pending: ["circle-large-outline", "dim"],
  in_progress: ["circle-large-filled", "busy"],
  running: ["loading", "busy"],
  waiting: ["bell", "warning"],
  done: ["check", "good"],
  failed: ["error", "bad"],
  rejected: ["circle-slash", "warning"],
  cancelled: ["circle-slash", "dim"],
};

export function StatusIcon({ status, label }: { status: string; label: string }) {
  const [name, tone] = STATUS_ICONS[status] ?? ["circle-large-outline", "dim"];
  return <Icon name={name} tone={tone} label={capitalize(label)} spin={status === "running"} />;
}

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="line-counts">
      {added > 0 && <span class="added">+{added}</span>}
      {removed > 0 && <span class="removed">−{removed}</span>}
    </span>
  );
}

/** Renders a file's name and then its folder, so that a narrow panel cuts off the folder. */
export function FileName({ path }: { path: string }) {
  const cut = path.lastIndexOf("/") + 1;
  return (
    <span class="title" title={path}>
      {path.slice(cut)} <span class="dim">{path.slice(0, Math.max(0, cut - 1))}</span>
    </span>
  );
}
