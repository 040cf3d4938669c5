// A user's session with the packaged extension. The tests share one editor.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, afterEach, before, test } from "node:test";
import type { Locator } from "playwright-core";
import { files, fill, hostileName } from "./files";
import { eventually, fromEnvironment, readLines, Workbench, writeFile } from "./workbench";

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

const code = new Workbench();

const shows = (editor: Locator, pattern: RegExp) =>
  eventually(async () => assert.match(await readLines(editor), pattern));
const lacks = (editor: Locator, pattern: RegExp) =>
  eventually(async () => assert.doesNotMatch(await readLines(editor), pattern));
const counts = (locator: Locator, expected: number) =>
  eventually(async () => assert.equal(await locator.count(), expected));
const finds = (parent: Locator, text: string | RegExp) => parent.getByText(text).first().waitFor();
const squiggles = (name: string) => code.editor(name).locator(".squiggly-error");
const status = () => code.page.locator('[id="loopmap.loopmap.target"]');

/** A program in the workspace, which the user's own settings name as the server. */
const planted = path.join(code.folder, "planted");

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

async function clearNotifications(): Promise<void> {
  await code.run("Notifications: Clear All Notifications");
}

async function renameFile(from: string, to: string): Promise<void> {
  await code.page.locator(".explorer-item", { hasText: from }).click({ button: "right" });
  await code.press("Escape", "F2");
  await code.page.locator(".explorer-viewlet input").fill(to);
  await code.press("Enter");
}

async function revert(): Promise<void> {
  await code.run("File: Revert File");
}

test("only a trusted folder chooses the server, and a wrong one gives one message", async () => {
  const setServerPath = (value: string) =>
    writeFile(
      path.join(code.folder, ".vscode/settings.json"),
      JSON.stringify({ "loopmap.serverPath": value }),
    );
  const getsOneMessage = async (text: string) => {
    await code.notifications(text).getByRole("button", { name: "Set Server Path" }).waitFor();
    assert.equal(await code.notifications().count(), 1);
    await clearNotifications();
  };
  await code.open("dump.mlir");
  await counts(squiggles("dump.mlir"), 1);
  assert.equal(await code.page.getByText("Pipeline Trace").count(), 0);
  await code.open("again.mlir");
  await counts(squiggles("again.mlir"), 1);
  assert.ok(!fs.existsSync(`${planted}.ran`));
  await code.trustFolder();
  await getsOneMessage("'/bin/false' did not answer as a language server");
  await code.open("again.mlir");
  await finds(status(), "Loopmap");
  setServerPath("${workspaceFolder}/nothing");
  await getsOneMessage("kernels/nothing', which is not an executable file");
  setServerPath("");
  await counts(squiggles("again.mlir"), 1);
});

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

test("a hover gives the launch bounds", async () => {
  await code.open("matmul.mlir");
  await shows(code.editor("matmul.mlir"), /%tj.*thread_x 0 to 32/);
  await code.goTo(15, 8);
  await code.run("Show or Focus Hover");
  await finds(code.page.locator(".monaco-hover"), /grid\s+16 × 32 × 1/);
  await finds(code.page.locator(".monaco-hover"), /block\s+32 × 8 × 1/);

  await code.open("saxpy.mlir");
  await code.goTo(7, 5);
  await code.run("Show or Focus Hover");
  const hover = code.page.locator(".monaco-hover", { hasText: "The policy" });
  const [frame, reason] = [
    await hover.boundingBox(),
    await hover.locator("li").first().boundingBox(),
  ];
  assert.ok(frame && reason && reason.y + reason.height < frame.y + frame.height);
});

test("greedy mapping, and its undo", async () => {
  await code.open("saxpy.mlir");
  for (const command of ["Map This Nest", "Map All Nests"]) {
    await code.run(`Loopmap: ${command}`);
    await shows(code.editor("saxpy.mlir"), /processor = thread_x[^]*processor = block_x/);
    await code.press("Control+z");
    await lacks(code.editor("saxpy.mlir"), /processor/);
  }
});

test("mapping takes a linalg op, says what it leaves, and gives no error", async () => {
  const source = code.editor("plain.mlir");
  await code.open("plain.mlir");
  await code.run("Loopmap: Map All Nests");
  await code.notifications(/Only Loopmap's lowering .* this loop stays on the CPU/).waitFor();
  await finds(source.locator(".codelens-decoration"), "proven · needs Loopmap's lowering");
  await source.locator(".squiggly-info").first().waitFor();
  assert.equal(await squiggles("plain.mlir").count(), 0);
  await clearNotifications();
  await revert();
});

test("under the policy auto, lens, view and preview show the schedule", async () => {
  await code.open("auto/scheduled.mlir");
  await code.editor("scheduled.mlir").getByText("if mapped: grid 64 · block 32×8").click();
  await shows(code.preview(), /nest on line 2[^]*gpu\.launch/);
  await code.run("Loopmap: Show Launch View");
  await finds(code.launchView, "grid 64 · block 32×8");
  await code.goTo(4);
  await finds(code.launchView, "The policy auto leaves this nest on the CPU");
});

test("the preview follows unsaved edits, and links lines", async () => {
  const source = code.editor("saxpy.mlir");
  await code.open("saxpy.mlir");
  await source.locator(".codelens-decoration a").click();
  await shows(code.preview(), /gpu\.launch[^]*%sum = arith\.addf/);

  await code.goTo(14, 18);
  await eventually(async () =>
    assert.match(await readLines(code.preview(), true), /^ *%sum = arith\.addf .*$/),
  );
  await code.page.keyboard.insertText("?");
  await shows(code.preview(), /STALE: the source has an error[^]*gpu\.launch/);
  await code.press("Backspace", "End", "Shift+Home");
  await code.page.keyboard.insertText("%sum = arith.subf %scaled, %yi : f32");
  await shows(code.preview(), /%sum = arith\.subf/);
  await lacks(code.preview(), /STALE/);
  await revert();

  await shows(code.preview(), /arith\.addf/);
  await code.preview().getByText("arith.mulf").click();
  await eventually(async () =>
    assert.match(await readLines(source, true), /^ *%scaled = arith\.mulf .*$/),
  );
});

test("the preview's other forms, and the diff with upstream", async () => {
  await code.open("row-sum.mlir");
  await code.run("Loopmap: Preview Lowering");
  await code.preview().getByRole("button", { name: "With copies" }).click();
  await shows(code.preview("copies.mlir"), /gpu\.memcpy async .* %matrix_device, %matrix/);
  await code.preview("copies.mlir").getByRole("button", { name: "LLVM" }).click();
  await shows(code.preview("lowered.ll"), /; Loopmap's lowering[^]*nvptx64/);
  await code.preview("lowered.ll").getByRole("button", { name: "PTX" }).click();
  await shows(code.preview("lowered.ptx"), /\.target sm_80/);
  await code.preview("lowered.ptx").getByText(".target").click();
  await code.press("Control+End");
  await code.preview("lowered.ptx").getByText("st.global").click();
  await eventually(async () =>
    assert.match(await readLines(code.editor("row-sum.mlir"), true), /^ *memref\.store .*$/),
  );
  await code.run("Loopmap: Switch Preview");
  await code.pick("Outlined kernel");
  await shows(code.preview("outlined.mlir"), /gpu\.launch_func/);
  await counts(code.page.locator(".tab"), 2);
  await code.run("Loopmap: Compare Lowering with Upstream");
  await shows(
    code.preview("upstream.outlined.mlir"),
    /Upstream's lowering[^]*unsupported-reduction/,
  );
});

test("the launch view, by keyboard, up to millions of blocks", async () => {
  const view = code.launchView;
  await code.open("saxpy.mlir");
  await code.run("Loopmap: Show Launch View");
  const size = view.getByLabel("dimension 0 of %x");
  await size.fill("1000");
  await size.press("Enter");
  await counts(view.locator("#blocks .partial"), 1);
  await size.press("Tab");
  await code.press("Tab", "End");
  await finds(view, "256 threads in 8 warps, 24 idle");
  await counts(view.locator("#threads .idle"), 24);
  await code.press("Tab", "ArrowDown", "ArrowRight");
  await view.getByRole("heading", { name: "Thread 33" }).waitFor();
  await finds(view.locator(".legend"), "%x[801]");
  await finds(view, "Coalesced: 32 lanes of 4 bytes in 4 sectors.");
  await view.getByLabel("Access").selectOption({ label: "store %y · line 15" });
  await finds(view.locator(".legend"), "%y[801]");

  await size.fill("1024000000");
  await size.press("Enter");
  await finds(view, "4,000,000 blocks");
  await counts(view.locator("#blocks [role=option]"), 128);
});

test("a symbol's name stays text, and verifying can be cancelled", async () => {
  await code.open("endless.mlir");
  await code.run("Loopmap: Show Launch View");
  await finds(code.launchView, `@${hostileName}`);
  assert.equal(await code.launchView.locator("img, a").count(), 0);

  await code.goTo(1, 3);
  await code.run("Show or Focus Hover");
  const hover = code.page.locator(".monaco-hover", { hasText: hostileName });
  await hover.waitFor();
  assert.equal(await hover.locator("img, a").count(), 0);

  await code.run("Loopmap: Verify This Function");
  const progress = code.notifications("Verifying");
  await eventually(() => assert.equal(code.findProcesses("verify").length, 2));
  assert.equal(await progress.locator(".notification-list-item-message a").count(), 0);
  await progress.getByRole("button", { name: "Cancel" }).click();
  await eventually(() => assert.deepEqual(code.findProcesses("verify"), []));
});

test("verifying tells the two lowerings apart, and says why one is refused", async () => {
  await code.open("row-sum.mlir");
  await code.goTo(12);
  await code.run("Loopmap: Verify This Function");
  await code.notifications(/Loopmap's kernel computes .* Upstream's kernel fails/).waitFor();
  await code.open("twice.mlir");
  await code.run("Loopmap: Verify This Function");
  await code.notifications("Loopmap's kernel was not run: line 9: %j is mapped").waitFor();
  await clearNotifications();
});

test("with a driver, a function runs on its device and is timed", async () => {
  await code.open("saxpy.mlir");
  await code.run("Loopmap: Run on the GPU");
  await code
    .notifications(/@saxpy: on the GPU, the kernel computes .* Line \d+: [\d.]+ µs/)
    .waitFor();
  await clearNotifications();
});

test("verifying takes the next function, and says when there is nothing to verify", async () => {
  await code.open("pair.mlir");
  await code.goTo(1);
  await code.run("Loopmap: Verify This Function");
  await code.notifications(/@first: Loopmap's/).waitFor();
  await code.goTo(17);
  await code.run("Loopmap: Verify This Function");
  await code.notifications("@none has no parallel loop and no launch").waitFor();
  await clearNotifications();
});

test("verifying takes the function at the cursor, whatever the others are", async () => {
  await code.open("names.mlir");
  await code.run("Loopmap: Verify This Function");
  await code
    .notifications(/@same: Loopmap's/)
    .filter({ hasNotText: /fails|not run/ })
    .waitFor();
  await code.goTo(12);
  await code.run("Loopmap: Verify This Function");
  const fault = code.notifications(/@same: Loopmap's kernel .* line 14: /);
  await fault.getByRole("button", { name: "Go to Line 14" }).click();
  await finds(code.page.locator(".statusbar"), "Ln 14,");
  await clearNotifications();
});

test("a preview never passes old text for current", async () => {
  const file = path.join(code.folder, "disk.mlir");
  const close = () => code.tab("disk.mlir").click({ button: "middle" });
  await code.open("pair.mlir");
  await code.tab("pair.mlir").dblclick();
  await code.open("disk.mlir");
  await code.run("Loopmap: Preview Lowering");
  await shows(code.preview(), /1\.5/);
  await code.tab("pair.mlir").click();
  await close();
  await shows(code.preview(), /STALE: the source is not open/);

  writeFile(file, fill("disk").replace("1.5", "2.5"));
  await code.open("disk.mlir");
  await shows(code.preview(), /Loopmap's lowering[^]*2\.5/);
  await code.tab("pair.mlir").click();
  fs.rmSync(file);
  await shows(code.preview(), /STALE: the source was deleted/);
});

test("a preview and a comparison follow a rename", async () => {
  await code.open("before.mlir");
  await code.run("Loopmap: Preview Lowering");
  await shows(code.preview(), /gpu\.launch/);
  await code.run("Loopmap: Compare Lowering with Upstream");
  await shows(code.preview("before.upstream.launch.mlir"), /Upstream/);
  await renameFile("before.mlir", "after.mlir");
  await shows(code.preview("after.upstream.launch.mlir"), /Upstream.* of after\.mlir/);
  await counts(code.tab("before"), 0);
  await code.tab("after.launch.mlir").click();
  await shows(code.preview("after.launch.mlir"), /Loopmap's lowering[^]*gpu\.launch/);
});

test("previews of files of one name differ, and a command acts on the one in focus", async () => {
  for (const folder of ["v1", "v2"]) {
    await code.open(`${folder}/k.mlir`);
    await code.run("View: Keep Editor");
    await code.run("Loopmap: Preview Lowering");
    await shows(code.preview(`${folder}/k.launch.mlir`), new RegExp(`of ${folder}/k\\.mlir`));
  }
  const first = code.tab("k.launch.mlir").filter({ hasText: "v1" });
  await first.click();
  await shows(code.preview("v1/k.launch.mlir"), /1\.5/);
  await code.run("Loopmap: Switch Preview");
  await code.pick("Outlined kernel");
  await shows(code.preview("v1/k.outlined.mlir"), /gpu\.launch_func/);
  await code.run("Loopmap: Compare Lowering with Upstream");
  await code.tab("v1/k.mlir: upstream").waitFor();
});

test("a scrolled preview shows a refusal", async () => {
  await code.open("long.mlir");
  await code.run("Loopmap: Preview Lowering");
  await shows(code.preview(), /gpu\.launch/);
  await code.preview().click();
  await code.press("Control+End");
  await lacks(code.preview(), /Loopmap's lowering/);
  await code.tab("long.mlir").click();
  await code.goTo(83, 5);
  await code.page.keyboard.insertText("scf.forall (%j) in (4) {} {mapping = [#gpu.block<x>]} ");
  await shows(code.preview(), /cannot lower the nest/);
  await revert();
});

test("both views stand side by side, and outlast a reload that ends verifying", async () => {
  await code.open("endless.mlir");
  await code.run("Loopmap: Verify This Function");
  await eventually(() => assert.equal(code.findProcesses("verify").length, 2));
  await code.open("pair.mlir");
  await code.goTo(4);
  await code.run("Loopmap: Preview Lowering");
  await shows(code.preview(), /gpu\.launch/);
  await code.run("Loopmap: Show Launch View");
  await finds(code.launchView, "pair.mlir:4");
  await counts(code.page.locator(".editor-group-container"), 3);

  await code.reload();
  await eventually(() => assert.deepEqual(code.findProcesses("verify"), []));
  await finds(code.launchView, "pair.mlir:4");
  await shows(code.preview(), /lowering of the nest on line 4/);
  await code.editor("pair.mlir").locator(".squiggly-info").first().waitFor();
  await code.goTo(11);
  await finds(code.launchView, "@second");
  await shows(code.preview(), /lowering of the nest on line 11/);
});

test("each function keeps its own sizes in the launch view, also over a reload", async () => {
  await code.open("pair.mlir");
  await code.goTo(4);
  await code.run("Loopmap: Show Launch View");
  await code.tab("Launch: pair.mlir").waitFor();
  await code.launchView.getByLabel("%n").fill("77");
  await code.launchView.getByLabel("%n").press("Enter");
  await finds(code.launchView, "77 blocks");
  await code.tab("pair.mlir").first().click();
  await code.goTo(11);
  await finds(code.launchView, "1,024 blocks");
  await code.open("saxpy.mlir");
  await finds(code.launchView, "@saxpy");
  await code.open("pair.mlir");
  await code.goTo(4);
  await finds(code.launchView, "77 blocks");
  await code.reload();
  await finds(code.launchView, "77 blocks");
});

test("Enter gives a new line while there are suggestions", async () => {
  await code.open("pair.mlir");
  await code.goTo(3, 8);
  // The server may not have the file yet.
  await eventually(async () => {
    await code.press("Control+Space");
    await code.page
      .locator(".suggest-widget.visible .monaco-list-row.focused")
      .waitFor({ timeout: 2000 });
  });
  await code.press("Enter");
  await shows(code.editor("pair.mlir"), /%v = \n *arith\.constant/);
  await revert();
});

test("Tab leads through a snippet", async () => {
  await code.open("pair.mlir");
  await code.press("Control+End");
  await code.page.keyboard.type("kernel");
  await code.page.locator(".suggest-widget.visible .focused", { hasText: "kernel" }).waitFor();
  await code.press("Tab");
  for (const word of ["fi", "c", "f16", "64"]) {
    await code.page.keyboard.type(word, { delay: 50 });
    // A list of suggestions would have opened by now, and would take the Tab.
    await code.page.waitForTimeout(700);
    await code.press("Tab");
  }
  await code.page.keyboard.insertText("// Body.");
  await shows(
    code.editor("pair.mlir"),
    /@fi\(%c: memref<\?xf16>\)[^]*constant 64 [^]*\n +\/\/ Body/,
  );
  await code.press("Escape");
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
});

test("mapping a file passes over a broken function, and says so", async () => {
  await code.open("half.mlir");
  await code.run("Loopmap: Map All Nests");
  await shows(code.editor("half.mlir"), /processor = thread_x/);
  await code.notifications("except for code that has an error: line 21").waitFor();
  await clearNotifications();
  await revert();
});

test("the status bar warns of a faulty configuration above the workspace", async () => {
  const config = path.join(code.home, ".loopmap.json");
  await code.open("matmul.mlir");
  writeFile(config, '{"target": "sm_9O"}');
  await finds(status(), "sm_80: faulty .loopmap.json");
  await status().click();
  await counts(squiggles(".loopmap.json"), 1);
  await code.open("matmul.mlir");
  writeFile(config, '{"exclude": ["matmul.mlir"]}');
  await finds(status(), "excluded");
  fs.rmSync(config);
  await finds(status(), /sm_80$/);
  await clearNotifications();
});

test("registers and occupancy are shown, or else what is missing for them", async () => {
  await code.open("row-sum.mlir");
  await code.run("Loopmap: Show Registers and Occupancy");
  await finds(code.launchView, "row-sum.mlir:");
  await finds(code.launchView, /On sm_80: (\d+ registers, \d+% occupancy|no registers .*ptxas)/);
  await finds(code.editor("row-sum.mlir").locator(".codelens-decoration"), /registers/);
  // Figures of an older text would be false.
  await code.tab("row-sum.mlir").first().click();
  await code.goTo(1);
  await code.page.keyboard.insertText(" ");
  await counts(code.launchView.locator("#resources"), 0);
  // With the view already open, the lens needs no click either.
  const lens = code.editor("row-sum.mlir").locator(".codelens-decoration");
  await counts(lens.getByText(/registers/), 0);
  await code.run("Loopmap: Show Registers and Occupancy");
  await finds(lens, /registers/);
  await revert();
});

test("a gpu.func has a lens, a launch view, and can be verified", async () => {
  await code.open("block-sum.mlir");
  await finds(code.editor("block-sum.mlir").locator(".codelens-decoration"), /block 128.*proven/);
  await code.goTo(12);
  await code.run("Loopmap: Verify This Function");
  await code.notifications(/no fault shows.*no loops to compare/).waitFor();
  await clearNotifications();
  await code.run("Loopmap: Show Launch View");
  await finds(code.launchView, "128 threads in 4 warps");
  await finds(code.launchView, "race-free: proven");

  await code.goTo(33);
  await finds(code.launchView, "No bank conflict: 32 lanes");
  await code.launchView.getByLabel("%left: turn").press("ArrowUp");
  await finds(code.launchView.locator(".legend"), "%tile[32]");
  await code.tab("block-sum.mlir").first().click();
  await code.goTo(54, 30);
  await code.page.keyboard.insertText("0");
  await code.goTo(33);
  await finds(code.launchView, /a block has \d+ threads, and sm_80 allows 1024/);
  await revert();
});

test("a RUN line is traced, and a dump by itself", async () => {
  const pane = code.page.locator(".part.panel", { hasText: "Pipeline Trace" });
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

test("values that vary and workgroup buffers stand out, and Triton's files are formatted", async () => {
  const style = (name: string) =>
    code
      .editor("block-sum.mlir")
      .getByText(name, { exact: true })
      .first()
      .evaluate((token) => {
        const { fontStyle, textDecorationLine } = getComputedStyle(token);
        return `${fontStyle} ${textDecorationLine}`;
      });
  await code.open("block-sum.mlir");
  await code.goTo(13);
  await eventually(async () =>
    assert.deepEqual(await Promise.all(["%t", "%tile"].map(style)), [
      "italic none",
      "normal underline",
    ]),
  );

  await code.open("loose.ttir");
  await code.editor("loose.ttir").locator(".squiggly-info").first().waitFor();
  await code.press("Control+Shift+i");
  await shows(code.editor("loose.ttir"), /\n {2}%b = arith\.addi %a, %a : i32\n/);
  await revert();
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

test("the status bar shows the target and changes it", async () => {
  await code.open("matmul.mlir");
  await status().getByText("sm_80").click();
  await code.pick("gfx942");
  await finds(status(), "gfx942");
  writeFile(path.join(code.folder, ".loopmap.json"), '{"target": "sm_90"}');
  await finds(status(), "sm_90");
});

test("a server that ends is started again, but not for ever", async () => {
  const endServer = async () => {
    await finds(status(), /sm_\d+|gfx/);
    const [id] = code.findProcesses("lsp");
    assert.ok(id);
    process.kill(id, "SIGKILL");
    await eventually(() => assert.ok(!code.findProcesses("lsp").includes(id)));
  };
  const checksEdits = async () => {
    await eventually(() => assert.equal(code.findProcesses("lsp").length, 1));
    await code.goTo(9, 47);
    await code.press("Control+Delete");
    await code.page.keyboard.insertText("thread_x");
    await counts(squiggles("again.mlir"), 0);
    await revert();
    await counts(squiggles("again.mlir"), 1);
  };
  await code.open("again.mlir");
  for (let crashes = 1; crashes < 3; crashes++) {
    await endServer();
    await checksEdits();
    assert.equal(await code.notifications().count(), 0);
  }
  await endServer();
  await code.notifications("keeps stopping").waitFor();
  assert.equal(await code.notifications().count(), 1);
  await code.notifications().getByRole("button", { name: "Restart" }).click();
  await checksEdits();
});
