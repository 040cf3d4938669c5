// The one editor that the tests share, and what they ask of it.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, afterEach, before } from "node:test";
import type { Locator } from "playwright-core";
import { files } from "../files";
import { eventually, fromEnvironment, readLines, Workbench, writeFile } from "../workbench";

/** Stands in for LLVM's extension: an error from `mlir` on the first line of the active file. */
function addOtherExtension(extensions: string): void {
  const folder = path.join(extensions, "test.other-1.0.0");
  const manifest = {
    ...{ name: "other", publisher: "test", version: "1.0.0", engines: { vscode: "^1.91.0" } },
    main: "main.js",
    contributes: { commands: [{ command: "other.toggle", title: "Toggle Other Error" }] },
  };
  const main = `const vscode = require("vscode");
    const found = vscode.languages.createDiagnosticCollection();
    exports.activate = () => vscode.commands.registerCommand("other.toggle", () => {
      const uri = vscode.window.activeTextEditor.document.uri;
      const error = new vscode.Diagnostic(new vscode.Range(0, 0, 0, 4), "from LLVM");
      found.set(uri, found.get(uri)?.length ? [] : [Object.assign(error, { source: "mlir" })]);
    });`;
  writeFile(path.join(folder, "package.json"), JSON.stringify(manifest));
  writeFile(path.join(folder, "main.js"), main);
}

export const code = new Workbench();

export const shows = (editor: Locator, pattern: RegExp) =>
  eventually(async () => assert.match(await readLines(editor), pattern));
export const lacks = (editor: Locator, pattern: RegExp) =>
  eventually(async () => assert.doesNotMatch(await readLines(editor), pattern));
export const counts = (locator: Locator, expected: number) =>
  eventually(async () => assert.equal(await locator.count(), expected));
export const finds = (parent: Locator, text: string | RegExp) =>
  parent.getByText(text).first().waitFor();
export const squiggles = (name: string) => code.editor(name).locator(".squiggly-error");
export const status = () => code.page.locator('[id="loopmap.loopmap.target"]');

/** A program in the workspace, which the user's own settings name as the server. */
export const planted = path.join(code.folder, "planted");

function plantServer(): void {
  writeFile(planted, '#!/bin/sh\ntouch "$0.ran"\n');
  fs.chmodSync(planted, 0o755);
  const settings = JSON.stringify({ "loopmap.serverPath": planted });
  writeFile(path.join(code.home, "data/Machine/settings.json"), settings);
}

before(() =>
  code.start({
    packages: [fromEnvironment("LOOPMAP_VSIX")],
    env: { LD_LIBRARY_PATH: path.join(fromEnvironment("LOOPMAP_BUILD"), "mock-driver") },
    prepare: (extensions) => {
      addOtherExtension(extensions);
      plantServer();
    },
    files,
  }),
);
after(() => code.stop());
afterEach(async (context) => {
  const folder = process.env.LOOPMAP_PICTURES;
  if (folder) await code.page.screenshot({ path: path.join(folder, `${context.name}.png`) });
  await code.press("Escape");
  await code.run("View: Close All Editor Groups");
});

export async function clearNotifications(): Promise<void> {
  await code.run("Notifications: Clear All Notifications");
}

export async function revert(): Promise<void> {
  await code.run("File: Revert File");
}
