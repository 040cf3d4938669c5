// Squiggles, their fixes and their rules' pages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../workbench";
import { code, counts, finds, revert, shows, squiggles } from "./session";

test("a squiggle, a refused preview, and the quick fix", async () => {
  await code.open("twice.mlir");
  await counts(squiggles("twice.mlir"), 1);
  await code.page.getByRole("button", { name: "Preview Lowering" }).click();
  await shows(code.preview(), /cannot lower the nest on line 6[^]*duplicate-processor/);

  await code.goTo(9, 50);
  await code.run("Quick Fix");
  await code.page.locator(".action-widget .monaco-list-row.action").first().waitFor();
  await code.press("Enter");
  await counts(squiggles("twice.mlir"), 0);
  await shows(code.preview(), /gpu\.launch/);
  await revert();
});

test("rules' pages share one column beside the file, and their links work", async () => {
  const openRule = async (rule: string, line: number, column: number) => {
    await code.tab("rules.mlir").click();
    await code.goTo(line, column);
    await code.run("Show or Focus Hover");
    await code.page.locator(".monaco-hover a", { hasText: rule }).click();
    await code.webview.getByRole("heading", { name: rule, exact: true }).waitFor();
  };
  await code.open("rules.mlir");
  await counts(squiggles("rules.mlir"), 2);
  await openRule("duplicate-processor", 9, 50);
  await openRule("syntax", 12, 25);
  await counts(code.page.locator(".editor-group-container"), 2);
  assert.ok(await code.editor("rules.mlir").isVisible());
  await code.webview.locator('a[href*="other-mlir"]').first().click();
  await code.tab("other-mlir.md").waitFor();
  await code.webview.getByRole("heading", { name: "Stand-ins" }).waitFor();
});

test("an untitled buffer is checked", async () => {
  await code.run("File: New Untitled Text File");
  await code.run("Change Language Mode");
  await code.page.locator(".quick-input-box input").fill("MLIR");
  await code.pick("MLIR");
  await code.run("Snippets: Insert Snippet");
  await code.pick("kernel");
  await finds(code.editor("Untitled"), /block 256/);
  await code.press("Escape", "Control+End");
  await code.page.keyboard.insertText(" oops");
  await counts(squiggles("Untitled"), 1);
  await code.run("View: Revert and Close Editor");
});

test("an error that LLVM's extension shows is not shown twice", async () => {
  await code.run("View: Toggle Problems");
  const problems = code.page.locator(".markers-panel .marker-source");
  const sources = (expected: string[]) =>
    eventually(async () => assert.deepEqual(await problems.allTextContents(), expected));
  for (const name of ["both.mlir", "both-mapping.mlir"]) {
    await code.open(name);
    await sources(["loopmap"]);
    await code.run("Toggle Other Error");
    await sources(["mlir"]);
    await code.run("Toggle Other Error");
    await sources(["loopmap"]);
    await code.run("View: Close All Editors");
    await sources([]);
  }
  await code.run("View: Toggle Panel Visibility");
});
