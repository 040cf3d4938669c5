import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type * as vscode from "vscode";
import type { Server } from "./server";

/** Runs a command on unsaved text. It is a process of its own, so that it can be ended. */
export async function runLoopmap(
  server: Server,
  args: string[],
  input: string,
  token: vscode.CancellationToken,
): Promise<{ output: string; errors: string }> {
  server.log.info([server.path, ...args].join(" "));
  const child = spawn(server.path, args, { detached: true });
  const cancellation = token.onCancellationRequested(() => {
    // Its group holds the process that runs the function, or ptxas.
    if (child.pid !== undefined && child.exitCode === null) process.kill(-child.pid, "SIGKILL");
  });
  // A process that ends without reading its input says why on standard error.
  child.stdin.on("error", () => undefined).end(input);
  const [output, errors] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]).finally(() => void cancellation.dispose());
  server.log.info(output + errors);
  return { output, errors };
}
