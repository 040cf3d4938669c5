// Suggestions, snippets, colours and formatting.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../workbench";
import { code, revert, shows } from "./session";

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
