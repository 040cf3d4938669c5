// The trace panel, and reducing.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { writeFile } from "../workbench";
import {
  clearNotifications,
  code,
  counts,
  finds,
  lacks,
  revert,
  shows,
  squiggles,
} from "./session";

const tracePane = () => code.page.locator(".part.panel", { hasText: "Pipeline Trace" });

async function traceFile(name: string): Promise<void> {
  await code.open(name);
  await code.run("Loopmap: Trace Pipeline");
}

function setWorkspaceSettings(settings: Record<string, string>): void {
  const all = JSON.stringify({ "loopmap.serverPath": "", ...settings });
  writeFile(path.join(code.folder, ".vscode/settings.json"), all);
}

async function enterPasses(passes: string): Promise<void> {
  await code.page.getByText("The passes to trace").waitFor();
  await code.page.locator(".quick-input-box input").fill(passes);
  await code.press("Enter");
}

test("a RUN line is traced, and a dump by itself", async () => {
  const pane = tracePane();
  await code.open("pipeline.mlir");
  await code.editor("pipeline.mlir").getByText("Trace Pipeline").click();
  await finds(pane, "culprit: lost-mapping");
  await finds(pane, "1 unchanged pass");
  await code.tab("2. canonicalize").waitFor();
  await shows(code.editor("step-1.mlir"), /scf\.parallel \(%arg2, %arg3\)/);
  await counts(squiggles("step-1.mlir"), 1);

  await code.open("pipeline.mlir");
  await code.goTo(3);
  await code.page.keyboard.insertText(" ");
  await finds(pane, "Out of date");
  await revert();

  await code.open("dump.mlir");
  await pane.getByText("2. tidy").click();
  await code.tab("2. tidy").waitFor();
});

test("the trace panel lists a first pass, opens at the change, and follows the file", async () => {
  const pane = tracePane();
  await code.open("first.mlir");
  await code.goTo(2);
  await code.run("Loopmap: Trace Pipeline");
  await finds(pane, /^traces\/first\.mlir, RUN line 2: Step 1, canonicalize in @fill/);
  await finds(pane.locator(".monaco-list-row.selected"), "1. canonicalize");
  await shows(code.editor("step-1.mlir"), /scf\.parallel \(%arg2, %arg3\)/);

  await traceFile("healthy.mlir");
  await finds(pane, /^traces\/healthy\.mlir, RUN line 1: No culprit.*Results were not compared/);
  await code.run("Loopmap: Compare Results");
  await finds(pane, /Results: step 1 (proven|tested)/);
  await code.open("first.mlir");
  await finds(pane, /^traces\/first\.mlir, RUN line 2: Step 1/);

  await code.run("Loopmap: Reduce the Culprit");
  await shows(code.editor("Untitled"), /RUN: mlir-opt %s -canonicalize[^]*func\.func @fill/);
  await lacks(code.editor("Untitled"), /@pad/);
  await code.run("View: Revert and Close Editor");
});

test("the trace panel says when it is out of date, cancelled or refused", async () => {
  const pane = tracePane();
  await traceFile("healthy.mlir");
  await finds(pane, /^traces\/healthy\.mlir, RUN line 1: No culprit/);
  setWorkspaceSettings({ "loopmap.target": "sm_90" });
  await finds(pane, "Out of date: the settings have changed");
  setWorkspaceSettings({});
  await finds(pane, /^traces\/healthy\.mlir/);
  await code.run("View: Close All Editor Groups");
  await code.open("healthy.mlir");
  await code.page.keyboard.insertText(" ");
  await finds(pane, "Out of date: the file has changed");
  await revert();

  const slow = path.join(code.folder, "traces/slow-opt");
  writeFile(slow, "#!/bin/sh\nexec sleep 600\n");
  fs.chmodSync(slow, 0o755);
  setWorkspaceSettings({ "loopmap.trace.tool": "traces/slow-opt" });
  await finds(pane, "Out of date: the settings have changed");
  await code.run("Loopmap: Trace Again");
  await code.notifications("Tracing").getByRole("button", { name: "Cancel" }).click();
  await finds(pane, /^traces\/healthy\.mlir, RUN line 1: The trace was cancelled/);
  setWorkspaceSettings({});
  await finds(pane, "Out of date: the settings have changed");

  await traceFile("bare.mlir");
  await enterPasses("-cse -canonicalise");
  await finds(
    pane,
    /^traces\/bare\.mlir, -cse -canonicalise: Not traced.*'canonicalise' does not refer/,
  );
  assert.equal(await pane.locator(".monaco-list-row").count(), 0);
  await traceFile("bare.mlir");
  await enterPasses("-cse -canonicalize");
  await finds(pane, "culprit: lost-mapping in @fill");
  await code.tab("2. canonicalize").waitFor();
  await traceFile("bare.mlir");
  await enterPasses("transform-interpreter");
  await finds(pane, /^culprit: pass-failed: could not find a nested named sequence/);
  await code.tab("Before 1. transform-interpreter").waitFor();
});

test("the trace panel takes the file's settings and the user's tool, and has caveats", async () => {
  const pane = tracePane();
  await traceFile("lax/relaxed.mlir");
  await finds(pane, /^traces\/lax\/relaxed\.mlir, RUN line 1: No culprit/);

  await traceFile("overrun.mlir");
  await finds(pane, /^From the start: out-of-bounds in @fill/);
  await finds(pane, /^step \d+ not judged: not run, as it starts other programs/);

  await traceFile("own.mlir");
  await code.notifications("calls 'acme-opt'").getByRole("button", { name: "Set Tool" }).waitFor();
  await clearNotifications();
  const tool = execFileSync("sh", ["-c", "command -v mlir-opt"], { encoding: "utf8" }).trim();
  setWorkspaceSettings({ "loopmap.trace.tool": tool });
  await finds(pane, "Out of date: the settings have changed");
  await code.run("Loopmap: Trace Again");
  await finds(pane, "culprit: lost-mapping in @fill");
  setWorkspaceSettings({});
});

test("a finding is reduced from its quick fix", async () => {
  await code.open("overrun.mlir");
  await code.goTo(133);
  await counts(squiggles("overrun.mlir"), 1);
  await code.run("Go to Next Problem (Error, Warning, Info)");
  await code.press("Escape");
  await code.run("Quick Fix");
  const actions = code.page.locator(".action-widget .monaco-list-row.action");
  await actions.getByText("small reproducer of out-of-bounds").waitFor();
  const titles = await actions.allTextContents();
  for (const title of titles) {
    if (title.includes("small reproducer of out-of-bounds")) break;
    await code.press("ArrowDown");
  }
  await code.press("Enter");
  await shows(code.editor("Untitled"), /RUN: not loopmap check %s[^]*memref\.store/);
  await lacks(code.editor("Untitled"), /@pad/);
  await code.run("View: Revert and Close Editor");
});
