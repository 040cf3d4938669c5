import path from "node:path";
import * as vscode from "vscode";
import { forms, Preview, previewScheme, type Subject, toSubject, toUri } from "./preview";
import { PreviewDecorations } from "./previewDecorations";
import type { Emit } from "./protocol";
import type { Server } from "./server";
import type { Sources } from "./sources";

interface PreviewTab {
  tab: vscode.Tab;
  subject: Subject;
}

function findPreviewTabs(): PreviewTab[] {
  return vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .flatMap((tab) =>
      tab.input instanceof vscode.TabInputText && tab.input.uri.scheme === previewScheme
        ? [{ tab, subject: toSubject(tab.input.uri) }]
        : [],
    );
}

/** Opens the previews, and keeps those on the screen in step with their sources. */
export class Previews
  implements vscode.TextDocumentContentProvider, vscode.CodeLensProvider, vscode.Disposable
{
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  private readonly previews = new Map<string, Preview>();
  private readonly decorations = new PreviewDecorations(() => this.getVisible());
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly sources: Sources,
  ) {
    const refreshVisible = () => {
      for (const preview of this.getVisible()) void preview.refresher.request();
    };
    this.subscriptions = vscode.Disposable.from(
      this.decorations,
      vscode.workspace.registerTextDocumentContentProvider(previewScheme, this),
      vscode.languages.registerCodeLensProvider({ scheme: previewScheme }, this),
      sources.onDidChange(refreshVisible),
      vscode.window.onDidChangeVisibleTextEditors(refreshVisible),
      server.onDidChange(() => {
        for (const preview of this.previews.values()) preview.invalidate();
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.previews.delete(uri.toString())),
      vscode.window.tabGroups.onDidChangeTabs(() =>
        vscode.commands.executeCommand(
          "setContext",
          "loopmap.hasPreview",
          findPreviewTabs().length > 0,
        ),
      ),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    let preview = this.previews.get(uri.toString());
    if (!preview) {
      preview = new Preview(uri, this.server, this.sources, () => {
        this.changed.fire(uri);
        this.decorations.update();
      });
      this.previews.set(uri.toString(), preview);
      await preview.refresher.request();
    }
    return preview.text;
  }

  provideCodeLenses({ uri }: vscode.TextDocument): vscode.CodeLens[] {
    const top = new vscode.Range(0, 0, 0, 0);
    const shown = toSubject(uri).emit;
    const commands = Object.entries(forms).map(([emit, { label }]) =>
      emit === shown
        ? { title: `✓ ${label}`, command: "" }
        : { title: label, command: "loopmap.switchPreview", arguments: [uri, emit] },
    );
    const diff = {
      title: "Compare with upstream",
      command: "loopmap.diffWithUpstream",
      arguments: [uri],
    };
    return [...commands, diff].map((command) => new vscode.CodeLens(top, command));
  }

  async show(source: vscode.TextDocument): Promise<void> {
    const open = this.findTab(source.uri);
    await vscode.window.showTextDocument(toUri(this.getSubject(source.uri)), {
      viewColumn: open?.tab.group.viewColumn ?? vscode.ViewColumn.Beside,
      preserveFocus: true,
      preview: false,
    });
  }

  /** `uri` is that of a preview or of a source. Without `emit`, the user is asked. */
  async switchForm(uri: vscode.Uri, emit?: Emit): Promise<void> {
    const subject = this.getSubject(uri);
    const choices = Object.entries(forms).map(([key, { label }]) => ({
      label,
      description: key === subject.emit ? "shown now" : "",
      emit: key as Emit,
    }));
    emit ??= (await vscode.window.showQuickPick(choices, { title: "Preview as" }))?.emit;
    if (!emit) return;
    const old = this.findTab(vscode.Uri.parse(subject.source));
    await vscode.window.showTextDocument(toUri({ ...subject, emit, with: "loopmap" }), {
      viewColumn: old?.tab.group.viewColumn ?? vscode.ViewColumn.Beside,
      preserveFocus: true,
      preview: false,
    });
    // Opening a tab may replace the objects that stand for the others.
    const replaced = findPreviewTabs()
      .filter((other) => other.subject.source === subject.source && other.subject.emit !== emit)
      .map(({ tab }) => tab);
    await vscode.window.tabGroups.close(replaced, true);
  }

  async diffWithUpstream(uri: vscode.Uri): Promise<void> {
    const subject = this.getSubject(uri);
    const source = vscode.Uri.parse(subject.source);
    await vscode.commands.executeCommand(
      "vscode.diff",
      toUri({ ...subject, with: "upstream" }),
      toUri({ ...subject, with: "loopmap" }),
      `${path.posix.basename(source.path)}: upstream ↔ Loopmap`,
      { viewColumn: this.findTab(source)?.tab.group.viewColumn ?? vscode.ViewColumn.Beside },
    );
  }

  private getSubject(uri: vscode.Uri): Subject {
    if (uri.scheme === previewScheme) return toSubject(uri);
    return (
      this.findTab(uri)?.subject ?? { source: uri.toString(), emit: "launch", with: "loopmap" }
    );
  }

  private findTab(source: vscode.Uri): PreviewTab | undefined {
    return findPreviewTabs().find(({ subject }) => subject.source === source.toString());
  }

  private getVisible(): Preview[] {
    return vscode.window.visibleTextEditors.flatMap(
      ({ document }) => this.previews.get(document.uri.toString()) ?? [],
    );
  }
}
