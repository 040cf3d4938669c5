// A user's session with the packaged extension. The tests share one editor.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, afterEach, before, test } from "node:test";
import type { Locator } from "playwright-core";
import { eventually, fromEnvironment, readLines, Workbench, writeFile } from "./workbench";

const examples = path.resolve(__dirname, "../../../examples");
const readExample = (name: string) => fs.readFileSync(path.join(examples, name), "utf8");
const entry = (processor: string) =>
  `#gpu.loop_dim_map<processor = ${processor}, map = (d0) -> (d0), bound = (d0) -> (d0)>`;

const twice = `func.func @fill(%a: memref<4x32xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%c4, %c32) step (%c1, %c1) {
    memref.store %v, %a[%i, %j] : memref<4x32xf32>
  } {mapping = [${entry("block_x")},
                ${entry("block_x")}]}
  return
}
`;
const fill = (name: string) => `func.func @${name}(%a: memref<?xf32>, %n: index) {
  %v = arith.constant 1.5 : f32
  scf.forall (%i) in (%n) {
    memref.store %v, %a[%i] : memref<?xf32>
  } {mapping = [#gpu.block<x>]}
  return
}
`;
const hostileName = "<img src=x>[x](command:workbench.action.quit)";
const endless = `func.func @"${hostileName}"(%a: memref<32xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %many = arith.constant 1000000000000 : index
  scf.forall (%i) in (32) {
    scf.for %k = %c0 to %many step %c1 {
      %old = memref.load %a[%i] : memref<32xindex>
      %square = arith.muli %old, %old : index
      %new = arith.addi %square, %k : index
      memref.store %new, %a[%i] : memref<32xindex>
    }
  } {mapping = [#gpu.thread<x>]}
  return
}
`;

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

before(() =>
  code.start({
    packages: [fromEnvironment("LOOPMAP_VSIX")],
    env: { LD_LIBRARY_PATH: path.join(fromEnvironment("LOOPMAP_BUILD"), "stand-in") },
    prepare: addOtherExtension,
    files: {
      ".vscode/settings.json": '{"loopmap.serverPath": "/bin/false"}',
      "twice.mlir": twice,
      "again.mlir": twice,
      "endless.mlir": endless,
      "disk.mlir": fill("disk"),
      "before.mlir": fill("moved"),
      "pair.mlir": `// Two kernels.\n${fill("first")}${fill("second")}func.func @none() {\n  return\n}\n`,
      "long.mlir": fill("long").replace(/.*memref.store.*\n/, (line) => line.repeat(80)),
      "half.mlir": `${readExample("saxpy.mlir")}func.func @broken() {\n  %c = arith.constant 1 : index\n}\n`,
      "both.mlir": "oops\n",
      "both-mapping.mlir": "scf.forall (%i, %j) in (4, 32) {\n} {mapping = [#gpu.thread<y>]}\n",
      "saxpy.mlir": readExample("saxpy.mlir"),
      "matmul.mlir": readExample("matmul.mlir"),
      "row-sum.mlir": readExample("row-sum.mlir"),
      "block-sum.mlir": readExample("block-sum.mlir"),
      "pipeline.mlir": readExample("pipeline.mlir"),
      "dump.mlir": [
        `// -----// IR Dump After CSE (cse) //----- //\n${fill("dumped")}`,
        `// -----// IR Dump After Tidy (tidy) //----- //\n${fill("dumped").replace(/ {mapping.*/, "")}`,
      ].join("\n"),
    },
  }),
);
after(() => code.stop());
afterEach(async (context) => {
  const folder = process.env.LOOPMAP_PICTURES;
  if (folder) await code.page.screenshot({ path: path.join(folder, `${context.name}.png`) });
  await code.press("Escape");
  await code.run("View: Close All Editor Groups");
});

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
    await code.run("Notifications: Clear All Notifications");
  };
  await code.open("dump.mlir");
  await counts(squiggles("dump.mlir"), 1);
  assert.equal(await code.page.getByText("Pipeline Trace").count(), 0);
  await code.open("again.mlir");
  await counts(squiggles("again.mlir"), 1);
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
  await code.preview("copies.mlir").getByRole("button", { name: "PTX" }).click();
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
  await code.run("Notifications: Clear All Notifications");
});

test("with a driver, a function runs on its device and is timed", async () => {
  await code.open("saxpy.mlir");
  await code.run("Loopmap: Run on the GPU");
  await code
    .notifications(/@saxpy: on the GPU, the kernel computes .* Line \d+: [\d.]+ µs/)
    .waitFor();
  await code.run("Notifications: Clear All Notifications");
});

test("verifying takes the next function, and says when there is nothing to verify", async () => {
  await code.open("pair.mlir");
  await code.goTo(1);
  await code.run("Loopmap: Verify This Function");
  await code.notifications(/@first: Loopmap's/).waitFor();
  await code.goTo(17);
  await code.run("Loopmap: Verify This Function");
  await code.notifications("@none has no parallel loop and no launch").waitFor();
  await code.run("Notifications: Clear All Notifications");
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

test("a preview follows a rename", async () => {
  await code.open("before.mlir");
  await code.run("Loopmap: Preview Lowering");
  await shows(code.preview(), /gpu\.launch/);
  await code.page.locator(".explorer-item", { hasText: "before.mlir" }).click({ button: "right" });
  await code.press("Escape", "F2");
  await code.page.locator(".explorer-viewlet input").fill("after.mlir");
  await code.press("Enter");
  await shows(code.preview("after.launch.mlir"), /Loopmap's lowering[^]*gpu\.launch/);
  await counts(code.tab("before"), 0);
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

test("each function keeps its own sizes in the launch view", async () => {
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
  await code.goTo(4);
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

test("a rule's page opens rendered, beside the file", async () => {
  await code.open("again.mlir");
  await counts(squiggles("again.mlir"), 1);
  await code.goTo(9, 50);
  await code.run("Show or Focus Hover");
  await code.page.locator(".monaco-hover a", { hasText: "duplicate-processor" }).click();
  await code.webview.getByRole("heading", { name: "duplicate-processor" }).waitFor();
  assert.ok(await code.editor("again.mlir").isVisible());
});

test("mapping a file passes over a broken function, and says so", async () => {
  await code.open("half.mlir");
  await code.run("Loopmap: Map All Nests");
  await shows(code.editor("half.mlir"), /processor = thread_x/);
  await code.notifications("except for code that has an error: line 21").waitFor();
  await code.run("Notifications: Clear All Notifications");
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
  await code.run("Notifications: Clear All Notifications");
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
  await revert();
});

test("a gpu.func has a lens, a launch view, and can be verified", async () => {
  await code.open("block-sum.mlir");
  await finds(code.editor("block-sum.mlir").locator(".codelens-decoration"), /block 128.*proven/);
  await code.goTo(12);
  await code.run("Loopmap: Verify This Function");
  await code.notifications(/no fault shows.*no loops to compare/).waitFor();
  await code.run("Notifications: Clear All Notifications");
  await code.run("Loopmap: Show Launch View");
  await finds(code.launchView, "128 threads in 4 warps");
  await finds(code.launchView, "race-free: proven");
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
