// Markdown on stdout, progress on stderr, and the count of targets.

/** The musts that were missed so far. */
export const missedMusts: string[] = [];

export function paragraph(text: string): void {
  console.log(`${text}\n`);
}

export function progress(text: string): void {
  console.error(`bench: ${text}`);
}

/** A table, padded so that it reads well in a terminal too. */
export function table(head: string[], rows: (string | number)[][]): void {
  const cells = [head, ...rows].map((row) => head.map((_, column) => String(row[column] ?? "")));
  const widths = head.map((_, column) => Math.max(3, ...cells.map((row) => row[column].length)));
  const lines = cells.toSpliced(1, 0, widths.map((width) => "-".repeat(width)))
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`);
  paragraph(lines.join("\n"));
}

/** The cell of a target that fails the run if it is missed. */
export function must(subject: string, target: string, met: boolean): string {
  if (!met) missedMusts.push(`${subject}: ${target}`);
  return `${target}: ${met ? "met" : "**MISSED**"}`;
}

/** A ratio moves by about this share of itself between two runs of the same code. */
const NOISE_SHARE = 0.1;

/** The cell of a ratio and its floor. Only a miss that is beyond the noise fails the run. */
export function besideFloor(subject: string, ratio: number, floor: number): string {
  const cell = `${times(ratio)}, floor ${floor}×`;
  if (ratio >= floor) return `${cell}: met`;
  if (ratio > floor * (1 - NOISE_SHARE)) return `${cell}: under by less than a tenth`;
  return must(subject, cell, false);
}

/** The cell of a target that we only aim for. */
export function goal(target: string, met: boolean): string {
  return `${target}: ${met ? "met" : "not met"}`;
}

export function times(ratio: number): string {
  return Number.isFinite(ratio) ? `${ratio.toFixed(2)}×` : "–";
}
