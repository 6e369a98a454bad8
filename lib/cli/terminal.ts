// Questions to a person. They go to stderr, so that they are seen when stdout is piped.

const END = [0x04, 0x0a, 0x0d];
const INTERRUPT = 0x03;
const ERASE = [0x08, 0x7f];

export function canAsk(): boolean {
  return Deno.stdin.isTerminal() && Deno.stderr.isTerminal();
}

function write(text: string): void {
  Deno.stderr.writeSync(new TextEncoder().encode(text));
}

/** One line, read by the byte so that the answer to the next question stays unread. */
function readLine(): string | undefined {
  const [typed, byte]: [number[], Uint8Array] = [[], new Uint8Array(1)];
  while (Deno.stdin.readSync(byte) && !END.includes(byte[0])) {
    if (byte[0] === INTERRUPT) return undefined;
    if (ERASE.includes(byte[0])) typed.pop();
    else typed.push(byte[0]);
  }
  return new TextDecoder().decode(new Uint8Array(typed)).trim();
}

export function confirm(question: string): boolean {
  write(`${question} [y/N] `);
  return /^y(es)?$/i.test(readLine() ?? "");
}

/** Reads a line without showing it. Undefined after Ctrl-C. */
export function askSecret(question: string): string | undefined {
  Deno.stdin.setRaw(true);
  try {
    write(question);
    return readLine();
  } finally {
    Deno.stdin.setRaw(false);
    write("\n");
  }
}
