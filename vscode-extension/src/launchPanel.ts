import * as vscode from "vscode";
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
  private choice: Choice = {};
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
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
    this.panel?.dispose();
  }

  show(): void {
    if (this.panel) {
      this.panel.reveal();
      return;
    }
    this.panel = vscode.window.createWebviewPanel(
      "loopmap.launch",
      "Launch View",
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableScripts: true, enableForms: false, localResourceRoots: [this.assets] },
    );
    this.panel.onDidDispose(() => (this.panel = undefined));
    this.panel.webview.onDidReceiveMessage((message: PageMessage) => this.receive(message));
    this.panel.webview.html = renderPage(this.panel.webview, this.assets);
  }

  private receive(message: PageMessage): void {
    if (message.kind === "ready") {
      this.serial = 0;
    } else if (message.kind === "choose") {
      const inputs = { ...this.choice.inputs, ...message.choice.inputs };
      this.choice = { ...this.choice, ...message.choice, inputs };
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
      this.choice = {};
      this.lastGood = null;
    }
    const serial = this.serial;
    const notice = await this.load().catch(
      (error: unknown) => `Out of date: ${describeError(error)}.`,
    );
    this.post({ launch: this.lastGood, notice, serial });
  }

  private post(message: PanelMessage): void {
    void this.panel?.webview.postMessage(message);
  }

  /** Gives a notice if there is no current picture. */
  private async load(): Promise<string | undefined> {
    if (!this.source) return "Open an MLIR file to see its launches.";
    const { launch, broken } = await this.server.request("loopmap/launch", this.source, {
      position: this.sources.cursorOf(this.source),
      ...this.choice,
    });
    if (broken)
      return `${this.lastGood ? "Out of date" : "No picture"}: the function has an error.`;
    this.lastGood = launch;
    return launch ? undefined : "There is no parallel loop to draw here.";
  }
}
