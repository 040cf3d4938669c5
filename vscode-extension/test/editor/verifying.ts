// Verifying a function, and running it on a device.

import assert from "node:assert/strict";
import { test } from "node:test";
import { hostileName } from "../files";
import { eventually } from "../workbench";
import { clearNotifications, code, finds } from "./session";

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
