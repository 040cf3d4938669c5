// What the launch view's page and its panel tell each other.

import type { Position } from "vscode-languageclient";
import type { Choice, Launch } from "./protocol";

export type PageMessage =
  | { kind: "ready" }
  | { kind: "choose"; choice: Choice; serial: number }
  | { kind: "goTo"; position: Position };

export interface PanelMessage {
  launch: Launch | null;
  /** The name of the source. */
  file?: string;
  /** Why the picture is missing or out of date. */
  notice?: string;
  /** Of the last choice that went into it. */
  serial: number;
}
