import * as vscode from "vscode";
import { type Preview, previewScheme } from "./preview";

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

/** Serves previews as read-only files, since only the tabs of files outlast a reload. */
export class PreviewFiles implements vscode.FileSystemProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changed.event;
  private readonly registration: vscode.Disposable;
  /** The editor reads a file again only if its time has moved on. */
  private time = Date.now();

  readonly createDirectory = refuse;
  readonly writeFile = refuse;
  readonly delete = refuse;
  readonly rename = refuse;
  readonly readDirectory = () => [];
  readonly watch = () => vscode.Disposable.from();

  constructor(private readonly find: (uri: vscode.Uri) => Preview | undefined) {
    this.registration = vscode.workspace.registerFileSystemProvider(previewScheme, this, {
      isCaseSensitive: true,
      isReadonly: true,
    });
  }

  dispose(): void {
    this.registration.dispose();
  }

  announce(uri: vscode.Uri): void {
    this.time = Math.max(this.time + 1, Date.now());
    this.changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
  }

  async stat(uri: vscode.Uri): Promise<vscode.FileStat> {
    const { length } = await this.readFile(uri);
    return { type: vscode.FileType.File, ctime: 0, mtime: this.time, size: length };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const preview = this.find(uri);
    if (!preview) throw vscode.FileSystemError.FileNotFound(uri);
    if (preview.text === "") await preview.refresher.request();
    return Buffer.from(preview.text);
  }
}
