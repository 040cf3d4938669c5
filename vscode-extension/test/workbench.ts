// Drives real VS Code: code-server's workbench, in Chromium.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Browser,
  chromium,
  type FrameLocator,
  type Locator,
  type Page,
} from "playwright-core";

const patienceMs = Number(process.env.LOOPMAP_PATIENCE_MS ?? 60_000);

const quietSettings = {
  "chat.disableAIFeatures": true,
  "editor.cursorBlinking": "solid",
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "security.workspace.trust.banner": "never",
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "workbench.enableExperiments": false,
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

const serverFlags = `--bind-addr 127.0.0.1:0 --auth none --disable-telemetry --disable-update-check
  --disable-proxy --disable-getting-started-override`.split(/\s+/);

const browserFlags = [
  ...`--disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync`.split(/\s+/),
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export function writeFile(file: string, text: string): void {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

export function fromEnvironment(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; ./dev sets it`);
  return value;
}

/** Tries `check` until it no longer throws. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(100);
  }
}

export interface Setup {
  /** The .vsix files to install. */
  packages: string[];
  env?: Record<string, string>;
  /** The workspace's files, by name. */
  files: Record<string, string>;
  /** Fills the folder of extensions with more. */
  prepare?: (extensions: string) => void;
  settings?: Record<string, unknown>;
  scale?: number;
}

export class Workbench {
  readonly home = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "loopmap-editor-")));
  readonly folder = path.join(this.home, "kernels");
  page!: Page;
  private readonly extensions = path.join(this.home, "extensions");
  private server?: ChildProcess;
  private browser?: Browser;

  async start(setup: Setup): Promise<void> {
    for (const [name, text] of Object.entries(setup.files))
      writeFile(path.join(this.folder, name), text);
    const settings = JSON.stringify({ ...quietSettings, ...setup.settings });
    writeFile(path.join(this.home, "data/User/settings.json"), settings);
    setup.prepare?.(this.extensions);

    const url = await this.startServer(setup);
    this.browser = await chromium.launch({
      executablePath: fromEnvironment("LOOPMAP_CHROMIUM"),
      args: browserFlags,
    });
    this.page = await this.browser.newPage({
      viewport: { width: 1400, height: 900 },
      deviceScaleFactor: setup.scale ?? 1,
    });
    this.page.setDefaultTimeout(120_000);
    await this.page.goto(`${url}?folder=${encodeURIComponent(this.folder)}`);
    await this.page.locator(".explorer-item").first().waitFor();
    this.page.setDefaultTimeout(patienceMs);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    if (this.server?.pid !== undefined && this.server.exitCode === null) {
      process.kill(-this.server.pid, "SIGKILL");
      await once(this.server, "exit");
    }
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  private async startServer({ packages, env: extraEnv }: Setup): Promise<string> {
    const prefix = fromEnvironment("LOOPMAP_CODE_SERVER");
    // The wrapper in bin/ would take node from PATH.
    const node = path.join(prefix, "bin/node");
    const args = [
      path.join(prefix, "share/code-server/out/node/entry.js"),
      `--user-data-dir=${this.home}/data`,
      `--extensions-dir=${this.extensions}`,
    ];
    const env = { PATH: "/usr/bin:/bin", HOME: this.home, EXTENSIONS_GALLERY: "{}", ...extraEnv };
    execFileSync(node, [...args, ...packages.map((file) => `--install-extension=${file}`)], {
      env,
    });
    const server = spawn(node, [...args, ...serverFlags], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.server = server;
    for await (const line of createInterface(server.stdout)) {
      const url = /http:\/\/127\.0\.0\.1:\d+\//.exec(line);
      if (!url) continue;
      setImmediate(() => server.stdout.resume());
      return url[0];
    }
    throw new Error("code-server ended before it printed its address");
  }

  /** The ids of the processes that run the server bundled in this editor's own extensions. */
  findProcesses(subcommand: string): number[] {
    return fs.readdirSync("/proc").flatMap((id) => {
      try {
        // A child's job follows a flag, and its name starts with the command's.
        const args = fs.readFileSync(`/proc/${id}/cmdline`, "utf8").split("\0").slice(1, 3);
        const isOurs = fs.readlinkSync(`/proc/${id}/exe`).startsWith(this.extensions);
        return isOurs && args.some((arg) => arg.startsWith(subcommand)) ? [Number(id)] : [];
      } catch {
        return [];
      }
    });
  }

  async press(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Clicks the entry of the open quick pick that holds `text`. */
  async pick(text: string, timeout = patienceMs): Promise<void> {
    const entries = this.page.locator(".quick-input-list .label-name", { hasText: text });
    await entries.first().click({ timeout });
  }

  /** A page that is still loading may swallow the key, or take the focus and so close the list. */
  private async quickOpen(query: string, entry: string): Promise<void> {
    const timeout = patienceMs / 6;
    await eventually(async () => {
      await this.press("F1");
      await this.page.locator(".quick-input-box input").fill(query, { timeout });
      await this.pick(entry, timeout);
    });
  }

  async run(command: string): Promise<void> {
    // VS Code shows at most three toasts in 800 ms, and hides the rest.
    if ((await this.notifications().count()) > 0) await this.page.waitForTimeout(800);
    await this.quickOpen(`>${command}`, command);
  }

  /** The folder starts in Restricted Mode. */
  async trustFolder(): Promise<void> {
    await this.page.locator(".statusbar").getByText("Restricted Mode").click();
    await this.page
      .getByRole("button", { name: /^Trust\b/ })
      .first()
      .click();
    await this.page.getByText("You trust this folder").waitFor();
    await this.run("View: Close All Editor Groups");
    await this.page.getByText("You trust this folder").waitFor({ state: "hidden" });
  }

  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.run("Developer: Reload Window")]);
  }

  async open(name: string): Promise<void> {
    await this.quickOpen(name, path.basename(name));
    await this.editor(name).waitFor();
  }

  async goTo(line: number, column = 1): Promise<void> {
    await this.quickOpen(`:${line}:${column}`, `line ${line}`);
  }

  /** The editor of the document whose URI holds `name`. */
  editor(name: string): Locator {
    return this.page.locator(`.editor-instance .monaco-editor[data-uri*="${name}"]`).first();
  }

  preview(suffix = "launch.mlir"): Locator {
    return this.page.locator(`.monaco-editor[data-uri^="loopmap-preview"][data-uri*="${suffix}"]`);
  }

  get webview(): FrameLocator {
    return this.page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
  }

  get launchView(): Locator {
    return this.webview.locator("main");
  }

  tab(name: string): Locator {
    return this.page.locator(".tab", { hasText: name });
  }

  notifications(text: string | RegExp = ""): Locator {
    return this.page.locator(".notification-toast", { hasText: text });
  }
}

/** The lines on the screen, from the top. With `marked`, only those with a line decoration. */
export function readLines(editor: Locator, marked = false): Promise<string> {
  return editor.evaluate((root, marked) => {
    const topOf = (element: Element) => element.getBoundingClientRect().top;
    const marks = [...root.querySelectorAll('.view-overlays [class*="TextEditorDecorationType"]')];
    return [...root.querySelectorAll(".view-line")]
      .filter((line) => !marked || marks.some((mark) => topOf(mark) === topOf(line)))
      .sort((a, b) => topOf(a) - topOf(b))
      .map((line) => line.textContent.replaceAll("\u00a0", " "))
      .join("\n");
  }, marked);
}
