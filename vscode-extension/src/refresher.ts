import { setTimeout as sleep } from "node:timers/promises";

/** Lets the edit that asked for a refresh reach the server first, and gathers bursts. */
const delayMs = 30;

/** Runs one refresh at a time, and once more if asked in the meantime. */
export class Refresher {
  private last = Promise.resolve();
  private isWaiting = false;

  /** `refresh` must not reject. */
  constructor(private readonly refresh: () => Promise<void>) {}

  /** Resolves when a refresh that started after this call is done. */
  request(): Promise<void> {
    if (!this.isWaiting) {
      this.isWaiting = true;
      this.last = this.last.then(async () => {
        await sleep(delayMs);
        this.isWaiting = false;
        await this.refresh();
      });
    }
    return this.last;
  }
}
