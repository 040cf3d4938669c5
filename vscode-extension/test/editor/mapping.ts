// The commands that map nests, and what hovers and lenses say of them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { clearNotifications, code, finds, lacks, revert, shows, squiggles } from "./session";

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

test("mapping a file passes over a broken function, and says so", async () => {
  await code.open("half.mlir");
  await code.run("Loopmap: Map All Nests");
  await shows(code.editor("half.mlir"), /processor = thread_x/);
  await code.notifications("except for code that has an error: line 21").waitFor();
  await clearNotifications();
  await revert();
});
