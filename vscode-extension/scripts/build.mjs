// Bundles the extension, its web page, and the scripts and tests, into out/.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

rmSync("out", { recursive: true, force: true });
const common = { bundle: true, target: "es2022", logLevel: "warning" };
const [extension] = await Promise.all([
  build({
    ...common,
    entryPoints: ["src/extension.ts"],
    outdir: "out",
    platform: "node",
    external: ["vscode"],
    minify: true,
    keepNames: true,
    metafile: true,
  }),
  build({
    ...common,
    entryPoints: ["src/webview/main.ts", "src/webview/style.css"],
    outdir: "out/webview",
  }),
  build({
    ...common,
    entryPoints: ["scripts/*.ts", "test/*.test.ts"],
    outdir: "out",
    platform: "node",
    packages: "external",
  }),
]);

const bundled = new Set(
  Object.keys(extension.metafile.inputs).flatMap(
    (file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [],
  ),
);
const notices = [...bundled].sort().map((folder) => {
  const license = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  const text = readFileSync(`${folder}/${license}`, "utf8");
  return `== ${folder.split("node_modules/").at(-1)} ==\n\n${text}`;
});
writeFileSync("out/ThirdPartyNotices.txt", notices.join("\n"));
