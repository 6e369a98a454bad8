/** A plist may be one long line, which holds its variables too. */
const BREAK = /\r\n?|\n|(?<=<\/(?:key|string)>|<array>)(?=[ \t]*<)/;

/** The lines of a text that a change takes out, under `-`, and those that it puts in, under `+`. */
export function difference(before: string, after: string): string {
  const [old, fresh] = [before, after].map((text) => text.split(BREAK));
  const shown: string[] = [];
  while (old.length > 0 || fresh.length > 0) {
    if (old[0] === fresh[0]) [old, fresh].forEach((lines) => lines.shift());
    else if (old.length > 0 && (!fresh.includes(old[0]) || old.includes(fresh[0]))) {
      shown.push(`- ${old.shift()!.trim()}`);
    } else shown.push(`+ ${fresh.shift()!.trim()}`);
  }
  return shown.join("\n");
}
