// The launch view.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../workbench";
import { clearNotifications, code, counts, finds, revert, shows } from "./session";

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
