import * as vscode from "vscode";
import type { Position } from "vscode-languageclient";
import { describeDiagnostic, withoutLinks } from "./messages";
import type { Server } from "./server";

/** Maps the nest nearest `position`, or else all of them, as one step of undo. */
export async function mapLoops(
  server: Server,
  document: vscode.TextDocument,
  position?: Position,
): Promise<void> {
  const version = document.version;
  const { edits, diagnostics } = await server.request("loopmap/map", document, { position });
  const fault = diagnostics[0] && describeDiagnostic(diagnostics[0]);
  if (fault && edits.length === 0) throw new Error(`nothing was mapped: ${fault}`);
  if (document.version !== version) throw new Error("nothing was mapped: the text has changed");
  if (edits.length === 0) {
    void vscode.window.showInformationMessage(
      `There is no unmapped loop in this ${position ? "nest" : "file"}.`,
    );
    return;
  }
  const change = new vscode.WorkspaceEdit();
  for (const { range, newText } of edits) {
    const { start, end } = range;
    const replaced = new vscode.Range(start.line, start.character, end.line, end.character);
    change.replace(document.uri, replaced, newText);
  }
  if (!(await vscode.workspace.applyEdit(change))) throw new Error("the file cannot be edited");
  if (fault)
    void vscode.window.showWarningMessage(
      withoutLinks(`The file is mapped, except for code that has an error: ${fault}.`),
    );
}
