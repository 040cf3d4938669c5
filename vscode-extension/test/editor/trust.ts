// Which server runs, before and after the folder is trusted.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { writeFile } from "../workbench";
import { clearNotifications, code, counts, finds, planted, squiggles, status } from "./session";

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
