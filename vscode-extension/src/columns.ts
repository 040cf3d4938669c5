import * as vscode from "vscode";
import { previewScheme } from "./preview";
import { editorsOf } from "./sources";

export const launchViewType = "loopmap.launch";

function isOurView(input: unknown): boolean {
  if (input instanceof vscode.TabInputWebview) return input.viewType.endsWith(launchViewType);
  if (input instanceof vscode.TabInputTextDiff) return input.modified.scheme === previewScheme;
  return input instanceof vscode.TabInputText && input.uri.scheme === previewScheme;
}

/** The first column after the source in which a new view would cover none of ours. */
export function findFreeColumn(source?: vscode.Uri): vscode.ViewColumn {
  const { all, activeTabGroup } = vscode.window.tabGroups;
  const start = (source && editorsOf(source)[0]?.viewColumn) ?? activeTabGroup.viewColumn;
  const free = all.find(
    ({ viewColumn, activeTab }) => viewColumn > start && !isOurView(activeTab?.input),
  );
  // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- columns count from 1
  return free?.viewColumn ?? all.length + 1;
}
