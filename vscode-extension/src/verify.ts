import * as vscode from "vscode";
import type { Position } from "vscode-languageclient";
import { withoutLinks } from "./messages";
import { runLoopmap } from "./process";
import type { Contents } from "./protocol";
import type { Server } from "./server";

interface Result {
  verdict: string;
  message: string;
  inputs: string;
}

async function runVerify(
  server: Server,
  flags: string[],
  input: string,
  token: vscode.CancellationToken,
): Promise<Result> {
  const args = ["verify", "-", "--format=json", ...flags];
  const { output, errors } = await runLoopmap(server, args, input, token);
  const result =
    output === "" ? undefined : (JSON.parse(output) as { results: Result[] }).results[0];
  const [, message = "no result", line] =
    /^(?:loopmap: )?error(?:\[[\w-]+\])?: (.*)(?:\n.*<stdin>:(\d+))?/m.exec(errors) ?? [];
  const place = line ? `line ${line}: ` : "";
  return result ?? { verdict: "refused", message: place + message, inputs: "" };
}

function describe(who: string, { verdict, message }: Result): string {
  if (verdict === "same") return `${who} kernel computes what the loops compute.`;
  if (verdict === "refused") return `${who} kernel was not run: ${message}.`;
  return `${who} kernel ${verdict === "cannot-run" ? "is not verified" : "fails"}: ${message}.`;
}

function describeBoth(holds: Contents, ours: Result, theirs: Result): string {
  if (holds === "kernel")
    return ours.verdict === "same" ? `${ours.message}.` : describe("The", ours);
  if (ours.verdict !== "same" || theirs.verdict !== "same")
    return `${describe("Loopmap's", ours)} ${describe("Upstream's", theirs)}`;
  return holds === "loops"
    ? "Loopmap's and upstream's kernels compute what the loops compute."
    : "It has no kernel of its own. With what it calls, it computes the same after either lowering.";
}

/** Compares the function nearest `position` with the kernels that both lowerings make of it. */
export async function verifyFunction(
  server: Server,
  document: vscode.TextDocument,
  position: Position,
): Promise<void> {
  if (!vscode.workspace.isTrusted)
    throw new Error("verifying runs the file's code, so it needs a trusted workspace");
  const input = document.getText();
  const context = await server.request("loopmap/context", document, { position });
  const chosen = context.nearestFunction;
  if (!chosen) throw new Error("put the cursor in a function that has no syntax error");
  const name = `@${chosen.name}`;
  if (chosen.holds === "nothing") {
    void vscode.window.showInformationMessage(
      withoutLinks(`${name} has no parallel loop and no launch, so there is nothing to verify.`),
    );
    return;
  }
  const flags = [
    `--function=${name}`,
    `--mlir-version=${context.mlirVersion}`,
    `--target=${context.target}`,
    `--map=${context.policy}`,
  ];

  const results = await vscode.window.withProgress(
    {
      location: vscode.ProgressLocation.Notification,
      title: withoutLinks(`Verifying ${name}`),
      cancellable: true,
    },
    async (progress, token) => {
      const run = async (lowering: string, message: string, increment: number) => {
        progress.report({ message, increment });
        const result = await runVerify(server, [...flags, `--with=${lowering}`], input, token);
        return token.isCancellationRequested ? undefined : result;
      };
      const ours = await run("loopmap", "Loopmap's kernel", 5);
      // No lowering changes a kernel that is written by hand.
      if (chosen.holds === "kernel") return ours && { ours, theirs: ours };
      const theirs = ours && (await run("upstream", "upstream's kernel", 45));
      return ours && theirs && { ours, theirs };
    },
  );
  if (!results) return;

  const { ours, theirs } = results;
  const agree = ours.verdict === "same" && theirs.verdict === "same";
  const verdict = describeBoth(chosen.holds, ours, theirs);
  const message = withoutLinks(`${name}: ${verdict}${ours.inputs && ` Inputs: ${ours.inputs}.`}`);
  const shown = agree
    ? vscode.window.showInformationMessage(message)
    : vscode.window.showWarningMessage(message, "Show Log");
  void shown.then((choice) => {
    if (choice) server.log.show();
  });
}
