import * as vscode from "vscode";
import type { Position } from "vscode-languageclient";

/** Leaves out previews, and the old sides of source control's diffs. */
export const sourceSelector = ["file", "untitled"].map((scheme) => ({ language: "mlir", scheme }));

export function isSource(document: vscode.TextDocument): boolean {
  return vscode.languages.match(sourceSelector, document) > 0;
}

export function editorsOf(uri: vscode.Uri): vscode.TextEditor[] {
  return vscode.window.visibleTextEditors.filter(
    (editor) => editor.document.uri.toString() === uri.toString(),
  );
}

/** Remembers the last source and its cursor while the focus is in a view of it. */
export class Sources implements vscode.Disposable {
  current?: vscode.TextDocument;

  private readonly changed = new vscode.EventEmitter<vscode.TextDocument>();
  /** A source was edited, focused or closed, or its cursor moved. */
  readonly onDidChange = this.changed.event;

  private readonly cursors = new WeakMap<vscode.TextDocument, Position>();
  private readonly subscriptions = vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor((editor) => this.follow(editor)),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
      if (textEditor === vscode.window.activeTextEditor) this.follow(textEditor);
    }),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (isSource(document)) this.changed.fire(document);
    }),
    // A change of language closes a document and opens it again.
    vscode.workspace.onDidOpenTextDocument(() => this.follow(vscode.window.activeTextEditor)),
    vscode.workspace.onDidCloseTextDocument((document) => {
      if (document !== this.current) return;
      this.current = undefined;
      this.changed.fire(document);
    }),
  );

  constructor() {
    this.follow(vscode.window.activeTextEditor);
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  /** Throws a message for the user if there is none. */
  require(): vscode.TextDocument {
    if (!this.current) throw new Error("open an MLIR file first");
    return this.current;
  }

  cursorOf(document: vscode.TextDocument): Position {
    return this.cursors.get(document) ?? { line: 0, character: 0 };
  }

  moveCursor(document: vscode.TextDocument, { line, character }: Position): void {
    for (const editor of editorsOf(document.uri)) {
      editor.selection = new vscode.Selection(line, character, line, character);
      editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
    this.note(document, { line, character });
  }

  private follow(editor: vscode.TextEditor | undefined): void {
    if (!editor || !isSource(editor.document)) return;
    const { line, character } = editor.selection.active;
    this.note(editor.document, { line, character });
  }

  private note(document: vscode.TextDocument, cursor: Position): void {
    this.current = document;
    this.cursors.set(document, cursor);
    this.changed.fire(document);
  }
}
