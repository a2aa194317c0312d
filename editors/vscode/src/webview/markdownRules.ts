/** Adds rules to the Markdown parser: task lists, wide tables and names such as `__init__.py`. */
import type MarkdownIt from "markdown-it";

const DUNDER_FILE = /^__\w+__(?=\.\w)/;
const TASK = /^\[([ xX])\] /;

export function addRules(parser: InstanceType<typeof MarkdownIt>): void {
  parser.inline.ruler.before("emphasis", "dunder_file", (state, isSilent) => {
    const name = DUNDER_FILE.exec(state.src.slice(state.pos, state.pos + 100))?.[0];
    if (!name) return false;
    if (!isSilent) state.pending += name;
    state.pos += name.length;
    return true;
  });

  parser.core.ruler.push("task_lists", ({ tokens, Token }) => {
    for (const [index, { children, content }] of tokens.entries()) {
      const [first, mark] = [children?.[0], TASK.exec(content)?.[1]];
      const startsItem = tokens[index - 2]?.type === "list_item_open";
      if (!mark || !startsItem || !first || !TASK.test(first.content)) continue;
      first.content = first.content.replace(TASK, "");
      const box = new Token("html_inline", "", 0);
      box.content = `<input type="checkbox" disabled${mark === " " ? "" : " checked"}>`;
      children?.unshift(box);
    }
  });

  // The figure scrolls, so that the table needn't fit the panel.
  parser.renderer.rules.table_open = () => "<figure><table>";
  parser.renderer.rules.table_close = () => "</table></figure>";
}
