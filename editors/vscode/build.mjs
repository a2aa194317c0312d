// Bundles the extension and its webviews into dist/, or into the folder that is given.
import { readFile, readdir, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "dist";
const common = { outdir, bundle: true, minify: true, keepNames: true, metafile: true };
const results = await Promise.all([
  build({
    ...common,
    entryPoints: { extension: "src/extension.ts", "typescript-plugin": "src/typescriptPlugin.ts" },
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({
    ...common,
    entryPoints: [
      { in: "src/webview/main.tsx", out: "panel" },
      { in: "src/webview/review/main.tsx", out: "review" },
      { in: "src/webview/styles/panel.css", out: "panel" },
    ],
    target: "chrome122",
    loader: { ".ttf": "file" },
  }),
]);

// The bundles include third-party code, whose licences must be shipped with it.
const inputs = results.flatMap((result) => Object.keys(result.metafile.inputs));
const packages = new Set(
  inputs.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
let notices = "";
for (const folder of [...packages].sort()) {
  for (const name of (await readdir(folder)).filter((name) => /^licen[cs]e/i.test(name))) {
    const title = folder.split("node_modules/").at(-1);
    notices += `== ${title}\n\n${await readFile(`${folder}/${name}`, "utf8")}\n\n`;
  }
}
await writeFile(`${outdir}/third-party-notices.txt`, notices);
