import path from "node:path";
import * as vscode from "vscode";
import { findFreeColumn, launchViewType } from "./columns";
import type { PageMessage, PanelMessage } from "./launchMessages";
import { describeError } from "./messages";
import type { Choice, Launch } from "./protocol";
import { Refresher } from "./refresher";
import type { Server } from "./server";
import type { Sources } from "./sources";

/** Holds nothing of the user's: that comes in messages, and becomes text nodes. */
function renderPage(webview: vscode.Webview, assets: vscode.Uri): string {
  const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'; base-uri 'none'; form-action 'none'`;
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <link rel="stylesheet" nonce="${nonce}" href="${url("style.css")}">
    <title>Launch view</title>
  </head>
  <body><main></main><script nonce="${nonce}" src="${url("main.js")}"></script></body>
</html>`;
}

/** The launch view. It follows the cursor of the current source. */
export class LaunchPanel implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private source?: vscode.TextDocument;
  /** What the user chose in each function of the source, and the one that is shown. */
  private readonly choices = new Map<string, Choice>();
  private function = "";
  private serial = 0;
  private lastGood: Launch | null = null;
  private readonly refresher = new Refresher(() => this.refresh());
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly assets: vscode.Uri,
    private readonly server: Server,
    private readonly sources: Sources,
  ) {
    this.subscriptions = vscode.Disposable.from(
      sources.onDidChange(() => this.refresher.request()),
      server.onDidChange(() => this.refresher.request()),
      vscode.window.registerWebviewPanelSerializer(launchViewType, {
        deserializeWebviewPanel: (panel) => {
          this.adopt(panel);
          return Promise.resolve();
        },
      }),
    );
  }

  dispose(): void {
    // The panel stays, to be adopted after a reload.
    this.subscriptions.dispose();
  }

  show(): void {
    if (this.panel) {
      this.panel.reveal();
      void this.refresher.request();
      return;
    }
    const viewColumn = findFreeColumn(this.sources.current?.uri);
    this.adopt(
      vscode.window.createWebviewPanel(launchViewType, "Launch View", {
        viewColumn,
        preserveFocus: true,
      }),
    );
  }

  private adopt(panel: vscode.WebviewPanel): void {
    // One that waited in a background tab after a reload may already have a successor.
    this.panel?.dispose();
    this.panel = panel;
    panel.onDidDispose(() => {
      if (this.panel === panel) this.panel = undefined;
    });
    const { webview } = panel;
    webview.options = {
      enableScripts: true,
      enableForms: false,
      localResourceRoots: [this.assets],
    };
    webview.onDidReceiveMessage((message: PageMessage) => this.receive(message));
    webview.html = renderPage(webview, this.assets);
  }

  private receive(message: PageMessage): void {
    if (message.kind === "ready") {
      this.serial = 0;
    } else if (message.kind === "choose") {
      const before = this.choices.get(this.function);
      const inputs = { ...before?.inputs, ...message.choice.inputs };
      this.choices.set(this.function, { ...before, ...message.choice, inputs });
      this.serial = message.serial;
    } else if (this.source) {
      this.sources.moveCursor(this.source, message.position);
    }
    void this.refresher.request();
  }

  private async refresh(): Promise<void> {
    if (!this.panel?.visible) return;
    if (this.source !== this.sources.current) {
      this.source = this.sources.current;
      this.choices.clear();
      this.lastGood = null;
    }
    const file = this.source && path.posix.basename(this.source.uri.path);
    this.panel.title = file ? `Launch: ${file}` : "Launch View";
    const serial = this.serial;
    const notice = await this.load().catch(
      (error: unknown) => `Out of date: ${describeError(error)}.`,
    );
    this.post({ launch: this.lastGood, file, notice, serial });
  }

  private post(message: PanelMessage): void {
    void this.panel?.webview.postMessage(message);
  }

  /** Gives a notice if there is no current picture. */
  private async load(): Promise<string | undefined> {
    if (!this.source) return "Open an MLIR file to see its launches.";
    const { launch, broken } = await this.server.request("loopmap/launch", this.source, {
      position: this.sources.cursorOf(this.source),
      ...this.choices.get(this.function),
    });
    // Only the answer tells which function this is, and so whose sizes to send.
    if (launch && launch.function !== this.function) {
      const chosen = [this.function, launch.function].some((name) => this.choices.has(name));
      this.function = launch.function;
      if (chosen) return this.load();
    }
    if (broken)
      return `${this.lastGood ? "Out of date" : "No picture"}: the function has an error.`;
    this.lastGood = launch;
    return launch ? undefined : "There is no parallel loop and no kernel to draw here.";
  }
}
