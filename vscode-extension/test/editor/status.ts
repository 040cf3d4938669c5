// The status bar, and a server that ends.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { eventually, writeFile } from "../workbench";
import { clearNotifications, code, counts, finds, revert, squiggles, status } from "./session";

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
