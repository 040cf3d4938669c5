import type { Diagnostic } from "vscode-languageclient";

/** A notification turns `[text](command:...)` into a link. The user's names must not. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

export function describeError(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function messageOf(diagnostic: Diagnostic): string {
  const { message } = diagnostic;
  return typeof message === "string" ? message : message.value;
}

export function describeDiagnostic(diagnostic: Diagnostic): string {
  return `line ${diagnostic.range.start.line + 1}: ${messageOf(diagnostic)}`;
}
