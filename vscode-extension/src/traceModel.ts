// What `loopmap trace --format json --with-ir` prints, and the list that is made of it.

export interface TraceFinding {
  rule: string;
  severity: "error" | "warning" | "info";
  message: string;
  start?: { line: number; column: number };
  end?: { line: number; column: number };
}

export interface Step {
  pass: string;
  changed: boolean;
  diagnostics: TraceFinding[];
  gone: TraceFinding[];
  kernels: string[];
  remarks: string[];
  before?: number;
  after?: number;
}

export interface TraceText {
  text: string;
  diagnostics: TraceFinding[];
  launches: { line: number; text: string }[];
}

export interface Trace {
  steps: Step[];
  culprit: { step: number; rule: string; message: string; advice: string; origin: string } | null;
  unread: string[];
  texts?: TraceText[];
}

/** The index of a step, or those of a run of steps that changed nothing. */
export type Row = number | number[];

export function foldSteps({ steps, culprit }: Trace): Row[] {
  const rows: Row[] = [];
  steps.forEach((step, index) => {
    const last = rows.at(-1);
    if (step.changed || culprit?.step === index + 1) rows.push(index);
    else if (Array.isArray(last)) last.push(index);
    else rows.push([index]);
  });
  return rows;
}

export function isDump(text: string): boolean {
  return /^\/\/ (-----\/\/|\*\*\*) IR Dump /m.test(text);
}

/** The lines, from 0, on which a call of mlir-opt starts a RUN command. */
export function findRunLines(text: string): number[] {
  if (!text.includes("RUN:")) return [];
  const lines = text.split(/\r\n?|\n/);
  return lines.flatMap((line, index) =>
    /^\s*\/\/\s*RUN:\s*mlir-opt\s/.test(line) && !lines[index - 1]?.trimEnd().endsWith("\\")
      ? [index]
      : [],
  );
}
