/** Renders a model's Markdown, which is untrusted: nothing in it may run or be fetched. */
import DOMPurify from "dompurify";
import MarkdownIt, { type Token } from "markdown-it";
import { render } from "preact";
import { memo } from "preact/compat";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Code } from "./highlight";
import { linkFiles } from "./links";
import { addRules } from "./markdownRules";
import { Copy } from "./widgets";

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true }).disable("image");
addRules(parser);
parser.renderer.rules.fence = () => "<div></div>"; // a placeholder, which Prose fills
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // or `cart.py` would become a link
parser.renderer.rules.link_open = (tokens, index) => {
  const target = String(tokens[index]?.attrGet("href") ?? "");
  const escaped = parser.utils.escapeHtml(target);
  return /^https?:\/\//i.test(target)
    ? `<a href="${escaped}" title="${escaped}">`
    : `<a data-file="${escaped}">`;
};

const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code div em figure h1 h2 h3 h4 h5 h6 hr input li ol p pre s strong table tbody td th thead tr ul".split(
      " ",
    ),
  ALLOWED_ATTR: ["href", "title", "start", "type", "checked", "disabled"],
  ALLOWED_URI_REGEXP: /^https?:\/\//i,
  ADD_URI_SAFE_ATTR: ["start", "type"],
};

interface MarkdownBlock {
  tokens: Token[];
  source: string;
}

/** Splits Markdown into top-level blocks, so that streaming re-renders only the last one. */
function splitBlocks(text: string): MarkdownBlock[] {
  const lines = text.split(/\r\n?|\n/);
  const found: MarkdownBlock[] = [];
  for (const token of parser.parse(text, {})) {
    if (token.level === 0 && token.nesting >= 0) {
      found.push({ tokens: [], source: lines.slice(...(token.map ?? [])).join("\n") });
    }
    found.at(-1)?.tokens.push(token);
  }
  return found;
}

function Fence({ token }: { token: Token }) {
  const language = token.info.trim().split(/\s/)[0] ?? "";
  const text = token.content.replace(/\n$/, "");
  return (
    <div class="fence">
      <pre tabIndex={0}>
        <Code text={text} language={language} />
      </pre>
      <Copy text={text} label="Copy the code" />
    </div>
  );
}

function Prose({ tokens }: { tokens: Token[] }) {
  const element = useRef<HTMLDivElement>(null);
  const __html = DOMPurify.sanitize(parser.renderer.render(tokens, parser.options, {}), ALLOWED);
  useLayoutEffect(() => {
    const places = element.current?.querySelectorAll("div:not(.fence)") ?? [];
    for (const [index, token] of tokens.filter(({ type }) => type === "fence").entries()) {
      if (places[index]) render(<Fence token={token} />, places[index]);
    }
  });
  useEffect(() => {
    if (element.current) linkFiles(element.current);
  }, [__html]);
  return <div ref={element} dangerouslySetInnerHTML={{ __html }} />;
}

const Block = memo(
  ({ tokens }: MarkdownBlock) =>
    tokens[0]?.type === "fence" ? <Fence token={tokens[0]} /> : <Prose tokens={tokens} />,
  (before, now) => before.source === now.source,
);

export function Markdown({ text }: { text: string }) {
  const blocks = useMemo(() => splitBlocks(text), [text]);
  return (
    <div class="markdown">
      {blocks.map((piece, index) => (
        <Block key={index} {...piece} />
      ))}
    </div>
  );
}
