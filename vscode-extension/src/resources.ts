import * as vscode from "vscode";
import type { Position } from "vscode-languageclient";
import { runLoopmap } from "./process";
import type { Server } from "./server";

/** Shows the file's launches with the registers, spills and occupancy that ptxas gives them. */
export async function showResources(
  server: Server,
  document: vscode.TextDocument,
  position: Position,
): Promise<void> {
  const { target, policy } = await server.request("loopmap/context", document, { position });
  const args = ["explain", "-", `--target=${target}`, `--map=${policy}`];
  const content = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: "Running ptxas", cancellable: true },
    async (_, token) => {
      const { output, errors } = await runLoopmap(server, args, document.getText(), token);
      // Standard error says what is missing, such as the CUDA Toolkit.
      return token.isCancellationRequested ? undefined : errors + output;
    },
  );
  if (content === undefined) return;
  const report = await vscode.workspace.openTextDocument({ language: "plaintext", content });
  await vscode.window.showTextDocument(report, vscode.ViewColumn.Beside);
}
