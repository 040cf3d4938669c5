import path from "node:path";
import * as vscode from "vscode";
import { findFreeColumn } from "./columns";
import {
  type Form,
  forms,
  Preview,
  previewScheme,
  type Subject,
  toSubject,
  toUri,
} from "./preview";
import { PreviewDecorations } from "./previewDecorations";
import { PreviewFiles } from "./previewFiles";
import type { Server } from "./server";
import { editorsOf, type Sources } from "./sources";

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
export class Previews implements vscode.CodeLensProvider, vscode.Disposable {
  private readonly files = new PreviewFiles((uri) => this.getPreview(uri));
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
    const followTabs = () => {
      refreshVisible();
      return vscode.commands.executeCommand(
        "setContext",
        "loopmap.hasPreview",
        findPreviewTabs().length > 0,
      );
    };
    void followTabs();
    this.subscriptions = vscode.Disposable.from(
      this.decorations,
      this.files,
      vscode.languages.registerCodeLensProvider({ scheme: previewScheme }, this),
      sources.onDidChange(refreshVisible),
      vscode.window.onDidChangeVisibleTextEditors(refreshVisible),
      server.onDidChange(() => {
        for (const preview of this.previews.values()) preview.invalidate();
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        this.previews.get(uri.toString())?.dispose();
        this.previews.delete(uri.toString());
      }),
      vscode.workspace.onDidRenameFiles(async ({ files }) => {
        for (const { oldUri, newUri } of files) await this.followRename(oldUri, newUri);
      }),
      vscode.window.tabGroups.onDidChangeTabs(followTabs),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
    for (const preview of this.previews.values()) preview.dispose();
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
      viewColumn: open?.tab.group.viewColumn ?? this.findColumn(source.uri),
      preserveFocus: true,
      preview: false,
    });
  }

  /** `uri` is that of a preview or of a source. Without `emit`, the user is asked. */
  async switchForm(uri: vscode.Uri, emit?: Form): Promise<void> {
    const subject = this.getSubject(uri);
    const choices = Object.entries(forms).map(([key, { label }]) => ({
      label,
      description: key === subject.emit ? "shown now" : "",
      emit: key as Form,
    }));
    emit ??= (await vscode.window.showQuickPick(choices, { title: "Preview as" }))?.emit;
    if (!emit) return;
    const old = this.findTab(vscode.Uri.parse(subject.source));
    await vscode.window.showTextDocument(toUri({ ...subject, emit, with: "loopmap" }), {
      viewColumn: old?.tab.group.viewColumn ?? this.findColumn(vscode.Uri.parse(subject.source)),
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
      { viewColumn: this.findTab(source)?.tab.group.viewColumn ?? this.findColumn(source) },
    );
  }

  /** `from` is a source, or a folder above one. */
  private async followRename(from: vscode.Uri, to: vscode.Uri): Promise<void> {
    const isMoved = ({ subject }: PreviewTab) =>
      `${subject.source}/`.startsWith(`${from.toString()}/`);
    for (const { tab, subject } of findPreviewTabs().filter(isMoved)) {
      const source = to.toString() + subject.source.slice(from.toString().length);
      await vscode.window.showTextDocument(toUri({ ...subject, source }), {
        viewColumn: tab.group.viewColumn,
        preserveFocus: true,
        preview: false,
      });
    }
    await vscode.window.tabGroups.close(
      findPreviewTabs()
        .filter(isMoved)
        .map(({ tab }) => tab),
      true,
    );
  }

  /** The previews of all sources share a column. */
  private findColumn(source: vscode.Uri): vscode.ViewColumn {
    const sourceColumns = editorsOf(source).map(({ viewColumn }) => viewColumn);
    const shared = findPreviewTabs().find(
      ({ tab }) => tab.isActive && !sourceColumns.includes(tab.group.viewColumn),
    );
    return shared?.tab.group.viewColumn ?? findFreeColumn(source);
  }

  private getPreview(uri: vscode.Uri): Preview | undefined {
    // The editor also asks for the folder of a preview, and for files beside it.
    if (uri.scheme !== previewScheme || !uri.query || toUri(toSubject(uri)).path !== uri.path)
      return undefined;
    let preview = this.previews.get(uri.toString());
    if (!preview) {
      preview = new Preview(uri, this.server, this.sources, () => {
        this.files.announce(uri);
        this.decorations.update();
      });
      this.previews.set(uri.toString(), preview);
    }
    return preview;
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
      ({ document }) => this.getPreview(document.uri) ?? [],
    );
  }
}
