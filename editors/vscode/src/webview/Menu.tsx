/** Renders a button with a pop-up menu that works from the keyboard. */
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "./widgets";

export interface Entry {
  label: string;
  detail?: string;
  checked?: boolean;
  /** Whether it is a checkbox rather than a radio item. */
  isSwitch?: boolean;
  choose: () => void;
}

interface Props {
  label: string;
  entries: Entry[];
  tone?: string;
  children: ComponentChildren;
}

const GAP = 4;

function place(list: HTMLElement, anchor: DOMRect): void {
  const [above, below] = [anchor.top, innerHeight - anchor.bottom];
  const goesUp = list.offsetHeight > below && above > below;
  list.style.maxHeight = `${(goesUp ? above : below) - 2 * GAP}px`;
  list.style.top = `${goesUp ? anchor.top - list.offsetHeight - GAP : anchor.bottom + GAP}px`;
  list.style.left = `${Math.max(GAP, Math.min(anchor.left, innerWidth - list.offsetWidth - GAP))}px`;
}

function role({ checked, isSwitch }: Entry) {
  if (isSwitch) return "menuitemcheckbox";
  return checked === undefined ? "menuitem" : "menuitemradio";
}

export function Menu({ label, entries, tone = "", children }: Props) {
  const [isOpen, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const rows = () => [...(list.current?.querySelectorAll("button") ?? [])];
  const close = () => {
    button.current?.focus();
    setOpen(false);
  };

  useLayoutEffect(() => {
    if (!list.current || !button.current) return;
    place(list.current, button.current.getBoundingClientRect());
    rows()[
      Math.max(
        0,
        entries.findIndex((entry) => entry.checked),
      )
    ]?.focus();
  }, [isOpen]);

  const onKeyDown = (event: KeyboardEvent) => {
    const at = rows().indexOf(document.activeElement as HTMLButtonElement);
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (to !== undefined)
      rows()
        .at(to % entries.length)
        ?.focus();
    else if (event.key === "Escape" || event.key === "Tab") close();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  const onFocusOut = ({ relatedTarget }: FocusEvent) => {
    const stays = relatedTarget === button.current || rows().some((row) => row === relatedTarget);
    if (!stays) setOpen(false);
  };

  return (
    <>
      <button
        ref={button}
        type="button"
        class={`quiet control ${tone}`}
        aria-label={label}
        title={label}
        aria-haspopup="menu"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        {children}
      </button>
      {isOpen && (
        <div
          ref={list}
          class="popup menu"
          role="menu"
          aria-label={label}
          {...{ onKeyDown, onFocusOut }}
        >
          {entries.map((entry, index) => (
            <button
              key={index}
              type="button"
              role={role(entry)}
              aria-checked={entry.checked}
              tabIndex={-1}
              onMouseMove={(event) => event.currentTarget.focus()}
              onClick={() => {
                close();
                entry.choose();
              }}
            >
              {entry.checked !== undefined && <Icon name={entry.checked ? "check" : "blank"} />}
              <span>
                {entry.label}
                {entry.detail && <small>{entry.detail}</small>}
              </span>
            </button>
          ))}
        </div>
      )}
    </>
  );
}
