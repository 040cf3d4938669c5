import { accessSync, constants, statSync } from "node:fs";
import path from "node:path";

export interface Surroundings {
  setting: string;
  bundled: string;
  workspaceFolder: string | undefined;
  isTrusted: boolean;
  home: string;
  searchPath: string;
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

function findOnPath(name: string, searchPath: string): string | undefined {
  return (
    searchPath
      .split(path.delimiter)
      // A relative entry would let the current folder choose.
      .filter((folder) => path.isAbsolute(folder))
      .map((folder) => path.join(folder, name))
      .find(isExecutable)
  );
}

/** The setting, else the bundled server, else PATH. Throws a message for the user. */
export function findServer(where: Surroundings): string {
  const setting = where.setting.trim().replace(/^~(?=\/|$)/, () => where.home);
  const namesWorkspace = setting.includes("${workspaceFolder}");
  const isRelative = setting.includes("/") && !path.isAbsolute(setting);
  const needsWorkspace = namesWorkspace || isRelative;

  // Even the user's own setting must not run a file that an untrusted folder supplies.
  if (setting === "" || (needsWorkspace && !where.isTrusted)) {
    const found = isExecutable(where.bundled)
      ? where.bundled
      : findOnPath("loopmap", where.searchPath);
    if (found) return found;
    throw new Error("no server is bundled, and there is no 'loopmap' on PATH");
  }

  let file: string | undefined = setting;
  if (needsWorkspace) {
    const folder = where.workspaceFolder;
    if (!folder) throw new Error(`loopmap.serverPath is '${setting}', but no folder is open`);
    file = path.resolve(folder, setting.split("${workspaceFolder}").join(folder));
  } else if (!path.isAbsolute(setting)) {
    file = findOnPath(setting, where.searchPath);
  }
  if (file && isExecutable(file)) return file;
  throw new Error(`loopmap.serverPath names '${file ?? setting}', which is not an executable file`);
}
