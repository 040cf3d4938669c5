import * as vscode from "vscode";
import { describeError, withoutLinks } from "./messages";
import type { Context } from "./protocol";
import { Refresher } from "./refresher";
import type { Server } from "./server";
import { isSource, type Sources } from "./sources";

/** Shows the target that applies to the current source, or that the server is down. */
export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(
    "target",
    vscode.StatusBarAlignment.Right,
    100,
  );
  private readonly refresher = new Refresher(() => this.refresh());
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly sources: Sources,
  ) {
    this.item.name = "Loopmap Target";
    const refresh = () => this.refresher.request();
    this.subscriptions = vscode.Disposable.from(
      this.item,
      server.onDidChange(refresh),
      vscode.window.onDidChangeActiveTextEditor(refresh),
      vscode.window.onDidChangeVisibleTextEditors(refresh),
      vscode.workspace.onDidOpenTextDocument(refresh),
      vscode.workspace.onDidSaveTextDocument(refresh),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  async chooseTarget(): Promise<void> {
    const source = this.sources.require();
    const before = await this.server.request("loopmap/context", source, {});
    const choice = await vscode.window.showQuickPick(
      before.targets.map((label) => ({
        label,
        description: label === before.target ? "current" : "",
      })),
      { title: "The GPU whose limits apply" },
    );
    if (!choice) return;

    const settings = vscode.workspace.getConfiguration("loopmap");
    const isInWorkspace = settings.inspect("target")?.workspaceValue !== undefined;
    await settings.update("target", choice.label, !isInWorkspace);
    await this.server.sendSettings();
    const { target, configFile } = await this.server.request("loopmap/context", source, {});
    if (target === choice.label || !configFile) return;
    const message = withoutLinks(`The target stays ${target}, since ${configFile} sets it.`);
    if (await vscode.window.showWarningMessage(message, "Open File"))
      await vscode.window.showTextDocument(vscode.Uri.file(configFile));
  }

  private async refresh(): Promise<void> {
    const source = this.sources.current;
    if (!source || !vscode.window.visibleTextEditors.some(({ document }) => isSource(document))) {
      this.item.hide();
    } else if (this.server.state === "starting") {
      this.show("$(loading~spin) Loopmap", "The server is starting", "loopmap.showLog");
    } else if (this.server.state === "stopped") {
      this.show(
        "$(error) Loopmap",
        "The server has stopped. Restart it",
        "loopmap.restart",
        "error",
      );
    } else {
      await this.server.request("loopmap/context", source, {}).then(
        (context) => this.showContext(context),
        (error: unknown) => this.server.log.warn(describeError(error)),
      );
    }
  }

  private showContext({ target, configFile = "", configFault, excluded }: Context): void {
    const open = {
      title: "Open",
      command: "vscode.open",
      arguments: [vscode.Uri.file(configFile)],
    };
    if (configFault)
      this.show(`$(warning) ${target}: faulty .loopmap.json`, configFault, open, "warning");
    else if (excluded)
      this.show("$(circle-slash) Loopmap: excluded", `${configFile} excludes this file`, open);
    else this.show(`$(chip) ${target}`, "Loopmap's target", "loopmap.chooseTarget");
  }

  private show(
    text: string,
    tooltip: string,
    command: string | vscode.Command,
    alarm?: "warning" | "error",
  ): void {
    const backgroundColor = alarm && new vscode.ThemeColor(`statusBarItem.${alarm}Background`);
    Object.assign(this.item, { text, tooltip, command, backgroundColor });
    this.item.show();
  }
}
