import * as vscode from "vscode";

/** A plain link would open the page's Markdown source, in place of the user's file. */
export function linkRulePages(diagnostics: vscode.Diagnostic[]): vscode.Diagnostic[] {
  for (const { code } of diagnostics) {
    if (typeof code !== "object" || code.target.scheme !== "file") continue;
    code.target = vscode.Uri.from({
      scheme: "command",
      path: "loopmap.showRule",
      // The editor decodes a command's arguments once more.
      query: encodeURIComponent(JSON.stringify([code.target.fsPath])),
    });
  }
  return diagnostics;
}

export async function showRulePage(file: string): Promise<void> {
  await vscode.commands.executeCommand("markdown.showPreviewToSide", vscode.Uri.file(file));
}
