/** Turns file paths in a reply into links, if the files exist. */
import { act, request, shownView } from "./host";

const NAME = /^(?<path>[^\s:#]+)(?:(?::|#L)(?<line>\d+)(?:[-:]L?\d+)?)?$/;
const WITH_LINE = /(?<![\w./-])[\w./-]{0,200}[a-zA-Z]\w{0,20}:\d+(?:-\d+)?/;
/** How long a lookup is cached. A missing file may be created later in the turn. */
const CACHE_MS = 5000;

const located = new Map<string, Promise<string | null>>();

function locate(path: string, hasLine: boolean): Promise<string | null> {
  const key = JSON.stringify([shownView()?.chatId, path, hasLine]); // a worktree has its own files
  let found = located.get(key);
  if (!found) {
    located.set(key, (found = request("locate", path, hasLine).catch(() => null)));
    setTimeout(() => located.delete(key), CACHE_MS);
  }
  return found;
}

async function link(element: HTMLElement, name: string): Promise<void> {
  const { path = "", line } = NAME.exec(name)?.groups ?? {};
  const mayBeFile = line !== undefined || /[./]./.test(path);
  const uri = mayBeFile && (await locate(path.replaceAll("%20", " "), line !== undefined));
  if (!uri) return;
  const open = () => act("open", uri, line ? Number(line) : undefined);
  Object.assign(element, { role: "link", tabIndex: 0, title: `Open ${name}`, onclick: open });
  element.onkeydown = ({ key }) => {
    if (key === "Enter") open();
  };
}

export function linkFiles(root: HTMLElement): void {
  for (const element of root.querySelectorAll<HTMLElement>("a[data-file], :not(pre, a) > code")) {
    void link(element, element.dataset.file ?? element.textContent);
  }
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode as Text;
    const found = !node.parentElement?.closest("a, code") && WITH_LINE.exec(node.data);
    if (!found) continue;
    const name = node.splitText(found.index);
    name.splitText(found[0].length);
    const anchor = document.createElement("a");
    name.replaceWith(anchor);
    anchor.append(name);
    void link(anchor, found[0]);
  }
}
