import path from "node:path";
import * as vscode from "vscode";
import { withoutLinks } from "./messages";
import { runLoopmap } from "./process";
import type { Server } from "./server";
import { isSource, sourceSelector } from "./sources";
import { findRunLines, foldSteps, isDump, type Row, type Trace } from "./traceModel";
import { TraceTexts } from "./traceTexts";

const staleMessage = "Out of date: the file has changed since this trace.";

/** The list of a pipeline's passes, and the lens on a RUN line that fills it. */
export class TraceView
  implements vscode.TreeDataProvider<Row>, vscode.CodeLensProvider, vscode.Disposable
{
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private trace: Trace = { steps: [], culprit: null, unread: [] };
  private traced?: vscode.TextDocument;
  private running?: vscode.CancellationTokenSource;
  private readonly seen = new WeakSet<vscode.TextDocument>();
  private readonly texts = new TraceTexts();
  private readonly view = vscode.window.createTreeView("loopmap.passes", {
    treeDataProvider: this,
  });
  private readonly subscriptions: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.subscriptions = vscode.Disposable.from(
      this.texts,
      this.view,
      vscode.languages.registerCodeLensProvider(sourceSelector, this),
      vscode.window.onDidChangeActiveTextEditor(() => this.traceDump()),
      server.onDidChange(() => this.traceDump()),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (document === this.traced && contentChanges.length > 0) this.view.message = staleMessage;
      }),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    return findRunLines(document.getText()).map(
      (line) =>
        new vscode.CodeLens(new vscode.Range(line, 0, line, 0), {
          title: "Trace Pipeline",
          command: "loopmap.trace",
          arguments: [document.uri, line + 1],
        }),
    );
  }

  getChildren(row?: Row): Row[] {
    if (row === undefined) return foldSteps(this.trace);
    return Array.isArray(row) ? row : [];
  }

  getTreeItem(row: Row): vscode.TreeItem {
    if (Array.isArray(row)) {
      const label = `${row.length} unchanged ${row.length === 1 ? "pass" : "passes"}`;
      return new vscode.TreeItem(label, vscode.TreeItemCollapsibleState.Collapsed);
    }
    const { culprit, steps } = this.trace;
    const {
      pass = "",
      changed,
      kernels = [],
      diagnostics = [],
      gone = [],
      remarks = [],
    } = steps[row] ?? {};
    const isCulprit = culprit?.step === row + 1;
    const rules = [
      ...diagnostics.map(({ rule }) => `+${rule}`),
      ...gone.map(({ rule }) => `−${rule}`),
    ];
    const item = new vscode.TreeItem(`${row + 1}. ${pass}`);
    item.description = isCulprit ? `culprit: ${culprit.rule}` : [...rules, ...kernels].join(" · ");
    item.tooltip = [...kernels, ...diagnostics.map(({ message }) => message), ...remarks].join(
      "\n",
    );
    item.iconPath = isCulprit
      ? new vscode.ThemeIcon("error", new vscode.ThemeColor("errorForeground"))
      : new vscode.ThemeIcon(changed ? "diff" : "dash");
    if (changed)
      item.command = { title: "Show Diff", command: "loopmap.showStep", arguments: [row] };
    return item;
  }

  async showStep(index: number): Promise<void> {
    const { pass, before, after } = this.trace.steps[index] ?? {};
    if (before !== undefined && after !== undefined)
      await this.texts.showDiff(before, after, `${index + 1}. ${pass ?? ""}`);
  }

  /** `line` chooses a RUN line, from 1. A file with none has its passes asked for. */
  async run(document: vscode.TextDocument, line?: number): Promise<void> {
    if (!vscode.workspace.isTrusted)
      throw new Error("tracing runs the file's passes, so it needs a trusted workspace");
    const text = document.getText();
    const flags = line ? [`--run-line=${line}`] : [];
    if (!isDump(text) && findRunLines(text).length === 0) {
      const passes = await vscode.window.showInputBox({
        title: "The passes to trace",
        placeHolder: "canonicalize,convert-parallel-loops-to-gpu",
      });
      if (!passes) return;
      flags.push(`--pass-pipeline=${passes}`);
    }
    if ((await this.load(document, flags)) && this.trace.culprit)
      await this.showStep(this.trace.culprit.step - 1);
  }

  /** Fills the list. Gives false if it is cancelled, or superseded by a later trace. */
  private async load(document: vscode.TextDocument, flags: string[]): Promise<boolean> {
    this.running?.cancel();
    const running = (this.running = new vscode.CancellationTokenSource());
    const [text, version] = [document.getText(), document.version];
    const name = path.posix.basename(document.uri.path);
    const { target, mlirVersion } = await this.server.request("loopmap/context", document, {});
    const args = [
      "trace",
      "-",
      "--format=json",
      "--with-ir",
      `--target=${target}`,
      `--mlir-version=${mlirVersion}`,
    ];
    const { output, errors } = await vscode.window.withProgress(
      {
        location: vscode.ProgressLocation.Notification,
        title: withoutLinks(`Tracing ${name}`),
        cancellable: true,
      },
      (_, token) => {
        token.onCancellationRequested(() => running.cancel());
        return runLoopmap(this.server, [...args, ...flags], text, running.token, {
          logsOutput: false,
        });
      },
    );
    if (running.token.isCancellationRequested) return false;
    if (output === "")
      throw new Error(
        errors
          .replace(/^.*?error: /, "")
          .replaceAll("<stdin>", () => name)
          .trim(),
      );

    this.trace = JSON.parse(output) as Trace;
    this.traced = document;
    this.texts.replace(this.trace.texts ?? []);
    const { culprit, unread } = this.trace;
    const origin = culprit?.origin
      ? ` (from ${culprit.origin.replace("<stdin>", () => name)})`
      : "";
    this.view.description = name;
    this.view.message = culprit
      ? `Step ${culprit.step}: ${culprit.message}${origin}. To do: ${culprit.advice}.`
      : "No pass is to blame.";
    if (unread[0] !== undefined)
      this.view.message += ` A fault may be hidden in IR that could not all be read, first in ${unread[0]}`;
    if (document.version !== version) this.view.message = staleMessage;
    this.changed.fire(undefined);
    await vscode.commands.executeCommand("setContext", "loopmap.hasTrace", true);
    await vscode.commands.executeCommand("loopmap.passes.focus", { preserveFocus: true });
    return true;
  }

  /** Once for each dump that is opened. */
  private traceDump(): void {
    const document = vscode.window.activeTextEditor?.document;
    if (!document || !isSource(document) || this.seen.has(document)) return;
    if (!vscode.workspace.isTrusted || this.server.state !== "running") return;
    this.seen.add(document);
    if (isDump(document.getText()))
      this.load(document, []).catch((error: unknown) => this.server.log.error(String(error)));
  }
}
