/** Renders code with syntax highlighting. */
import hljs from "highlight.js/lib/common";

/** Longer text isn't highlighted, since doing so on each streamed update would be slow. */
const MAX_CHARACTERS = 20_000;

export function languageOf(path: string): string {
  return path.slice(Math.max(path.lastIndexOf("."), path.lastIndexOf("/")) + 1);
}

/** Returns highlighted HTML. All of the text is escaped, and only spans are added. */
function highlighted(text: string, language: string): string | undefined {
  if (text.length > MAX_CHARACTERS || !hljs.getLanguage(language)) return undefined;
  return hljs.highlight(text, { language, ignoreIllegals: true }).value;
}

export function Code({ text, language }: { text: string; language: string }) {
  const __html = highlighted(text, language);
  return __html ? <code key="html" dangerouslySetInnerHTML={{ __html }} /> : <code>{text}</code>;
}
