// Takes the manual's pictures in real VS Code: screenshots.js VSIX OUTPUT_FOLDER [dark|light]

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { eventually, readLines, Workbench } from "../test/workbench";

const examples = path.resolve(__dirname, "../../../examples");
const width = 1200;
const names = [
  "block-sum.mlir",
  "mistakes.mlir",
  "pipeline.mlir",
  "pipelines/matmul.mlir",
  "row-sum.mlir",
  "smooth.mlir",
  "stencil.mlir",
];

async function takePictures(code: Workbench, output: string): Promise<void> {
  const take = async (name: string) => {
    // Scroll bars fade, and hints come, within this time.
    await code.page.waitForTimeout(2000);
    await code.page.screenshot({ path: path.join(output, `${name}.png`), animations: "disabled" });
    await code.press("Escape");
    await code.run("View: Close All Editor Groups");
  };
  await code.trustFolder();
  await code.run("View: Toggle Primary Side Bar Visibility");

  await code.page.setViewportSize({ width, height: 620 });
  await code.open("mistakes.mlir");
  await code.editor("mistakes.mlir").locator(".squiggly-error").first().waitFor();
  await code.goTo(18, 8);
  await code.run("Go to Next Problem (Error, Warning, Info)");
  await code.page.mouse.move(0, 0);
  await take("findings");

  await code.open("mistakes.mlir");
  await code.goTo(13, 20);
  await code.page.mouse.move(0, 0);
  await code.press("Control+k", "Control+i");
  await code.page.locator(".monaco-hover", { hasText: "grid" }).waitFor();
  await take("hover");

  await code.open("row-sum.mlir");
  await code.run("Loopmap: Preview Lowering");
  await code.preview().waitFor();
  await code.goTo(14, 7);
  await eventually(async () => assert.match(await readLines(code.preview(), true), /load/));
  await code.page.mouse.move(0, 0);
  await take("preview");

  await code.page.setViewportSize({ width, height: 900 });
  await code.open("stencil.mlir");
  await code.goTo(22, 7);
  await code.run("Loopmap: Show Launch View");
  await code.launchView.locator("#blocks .partial").last().click();
  await code.launchView.locator("#threads .idle").first().waitFor();
  await code.launchView.locator("#threads-35").click();
  await code.page.mouse.move(0, 0);
  await take("launch-view");

  await code.open("block-sum.mlir");
  await code.goTo(33, 11);
  await code.run("Loopmap: Show Registers and Occupancy");
  await code.launchView.getByLabel("%left: turn").fill("3");
  await code.launchView.getByLabel("%left: turn").press("Enter");
  await code.launchView.getByText("16 lanes").waitFor();
  await code.page.mouse.move(0, 0);
  await take("gpu-func");

  await code.page.setViewportSize({ width, height: 520 });
  await code.open("matmul.mlir");
  await code.goTo(57, 51);
  await code.press("Delete", "2");
  await code.run("Loopmap: Show Launch View");
  await code.launchView.getByText("may still read it").first().waitFor();
  await code.page.mouse.move(0, 0);
  await code.press("Control+s");
  await take("timeline");

  await code.page.setViewportSize({ width, height: 900 });
  await code.open("smooth.mlir");
  await code.goTo(9, 5);
  await code.run("Quick Fix");
  await code.page.locator(".action-widget .monaco-list-row", { hasText: "Tile and map" }).waitFor();
  const focused = code.page.locator(".action-widget .monaco-list-row.focused");
  while (!(await focused.innerText()).includes("Tile and map")) await code.press("ArrowDown");
  await code.press("Enter");
  await code.editor("smooth.mlir").getByText("%j_count").first().waitFor();
  await code.press("Control+s");
  await code.goTo(18, 7);
  await code.run("Loopmap: Show Launch View");
  await code.launchView.locator("#blocks [role=option]").last().click();
  await code.launchView.getByLabel("y", { exact: true }).fill("31");
  await code.launchView.getByLabel("y", { exact: true }).press("Enter");
  await code.launchView.locator("#threads .idle").first().waitFor();
  await code.page.mouse.move(0, 0);
  await take("tutorial-launch");

  await code.page.setViewportSize({ width, height: 620 });
  await code.open("smooth.mlir");
  await code.goTo(24, 28);
  await code.press("Control+Delete");
  await code.page.keyboard.insertText("in");
  await code.editor("smooth.mlir").locator(".squiggly-error").first().waitFor();
  await code.press("Escape", "Control+s");
  await code.run("Go to Next Problem (Error, Warning, Info)");
  await take("tutorial-race");

  await code.open("pipeline.mlir");
  await code.editor("pipeline.mlir").getByText("Trace Pipeline").click();
  await code.editor("step-1.mlir").locator(".squiggly-error").first().waitFor();
  await code.page.mouse.move(0, 0);
  await take("trace");
}

async function main(vsix: string, output: string, theme: string): Promise<void> {
  const code = new Workbench();
  fs.mkdirSync(output, { recursive: true });
  try {
    await code.start({
      packages: [vsix],
      files: Object.fromEntries(
        names.map((name) => [
          path.basename(name),
          fs.readFileSync(path.join(examples, name), "utf8"),
        ]),
      ),
      scale: 1.5,
      settings: {
        "breadcrumbs.enabled": false,
        "editor.fontFamily": "DejaVu Sans Mono",
        "editor.fontSize": 12,
        "editor.lightbulb.enabled": "off",
        "editor.occurrencesHighlight": "off",
        "window.commandCenter": false,
        "window.title": "${activeEditorShort}",
        "workbench.activityBar.location": "hidden",
        "workbench.colorTheme": theme === "light" ? "Light Modern" : "Dark Modern",
      },
    });
    await takePictures(code, output);
  } finally {
    await code.stop();
  }
}

const [vsix, output, theme = "dark"] = process.argv.slice(2);
if (!vsix || !output) throw new Error("usage: screenshots.js VSIX OUTPUT_FOLDER [dark|light]");
void main(path.resolve(vsix), output, theme);
