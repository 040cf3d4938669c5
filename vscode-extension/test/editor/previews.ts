// The preview of a lowering, and the comparison with upstream's.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fill } from "../files";
import { eventually, readLines, writeFile } from "../workbench";
import { code, counts, lacks, revert, shows } from "./session";

async function renameFile(from: string, to: string): Promise<void> {
  await code.page.locator(".explorer-item", { hasText: from }).click({ button: "right" });
  await code.press("Escape", "F2");
  await code.page.locator(".explorer-viewlet input").fill(to);
  await code.press("Enter");
}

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
