import * as vscode from "vscode";
import type { Preview } from "./preview";
import { editorsOf } from "./sources";

function lineRange(line: number): vscode.Range {
  return new vscode.Range(line, 0, line, 0);
}

/** The links of the lines that are selected in `editor`, if that is either side of `preview`. */
function findLinks(preview: Preview, editor: vscode.TextEditor): Preview["linkedLines"] {
  const uri = editor.document.uri.toString();
  if (uri !== preview.subject.source && uri !== preview.uri.toString()) return [];
  const side = uri === preview.subject.source ? "source" : "output";
  const { start, end } = editor.selection;
  const links = preview.linkedLines;
  const sourceLines = new Set(
    links.filter((link) => start.line <= link[side] && link[side] <= end.line).map((l) => l.source),
  );
  return links.filter(({ source }) => sourceLines.has(source));
}

/** Highlights the lines that belong together, and marks a preview that is stale or refused. */
export class PreviewDecorations implements vscode.Disposable {
  private readonly linked = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("loopmap.linkedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.rangeHighlightForeground"),
    overviewRulerLane: vscode.OverviewRulerLane.Full,
  });
  private readonly warning = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    color: new vscode.ThemeColor("editor.foreground"),
    backgroundColor: new vscode.ThemeColor("inputValidation.warningBackground"),
  });
  private readonly faded = vscode.window.createTextEditorDecorationType({ opacity: "0.5" });

  private readonly subscriptions = vscode.Disposable.from(
    this.linked,
    this.warning,
    this.faded,
    vscode.window.onDidChangeVisibleTextEditors(() => this.update()),
    vscode.window.onDidChangeActiveTextEditor(() => this.update()),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
      if (textEditor === vscode.window.activeTextEditor) this.update();
    }),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      const preview = this.getVisible().find(
        ({ uri }) => uri.toString() === document.uri.toString(),
      );
      if (!preview) return;
      // A refusal is short, and an editor that was scrolled would show none of it.
      if (preview.state === "refused")
        for (const editor of editorsOf(preview.uri))
          editor.revealRange(lineRange(0), vscode.TextEditorRevealType.AtTop);
      this.update();
    }),
  );

  constructor(private readonly getVisible: () => Preview[]) {}

  dispose(): void {
    this.subscriptions.dispose();
  }

  update(): void {
    const active = vscode.window.activeTextEditor;
    const lines = new Map<vscode.TextEditor, Set<number>>();
    const mark = (uri: vscode.Uri, marked: number[]) => {
      for (const editor of editorsOf(uri))
        lines.set(editor, new Set([...(lines.get(editor) ?? []), ...marked]));
    };
    for (const preview of this.getVisible()) {
      const links = active ? findLinks(preview, active) : [];
      mark(
        preview.source,
        links.map(({ source }) => source),
      );
      mark(
        preview.uri,
        links.map(({ output }) => output),
      );
      for (const editor of editorsOf(preview.uri)) this.showState(preview, editor);
    }

    for (const editor of vscode.window.visibleTextEditors) {
      const ranges = [...(lines.get(editor) ?? [])].map(lineRange);
      editor.setDecorations(this.linked, ranges);
      const isInSight = ranges.some((range) =>
        editor.visibleRanges.some((visible) => visible.contains(range)),
      );
      if (ranges[0] && !isInSight && editor.document !== active?.document)
        editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenter);
    }
  }

  private showState(preview: Preview, editor: vscode.TextEditor): void {
    const bodyStart = preview.header.length;
    const header = new vscode.Range(0, 0, Math.max(bodyStart - 1, 0), Number.MAX_SAFE_INTEGER);
    const body = new vscode.Range(bodyStart, 0, editor.document.lineCount, 0);
    editor.setDecorations(this.warning, preview.state === "current" ? [] : [header]);
    editor.setDecorations(this.faded, preview.state === "stale" ? [body] : []);
  }
}
